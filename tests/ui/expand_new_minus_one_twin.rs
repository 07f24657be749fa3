use tenshape::prelude::*;

pub fn main() {
    let _ = expand!(zeros![3], 2, 3);
}
