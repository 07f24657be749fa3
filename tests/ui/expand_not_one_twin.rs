use tenshape::prelude::*;

pub fn main() {
    let _ = expand!(zeros![1, 3], 4, -1);
}
