use tenshape::prelude::*;

pub fn main() {
    let _ = split!(zeros![5, 2], [2, 3], dim = 0);
}
