use tenshape::prelude::*;

pub fn main() {
    let _ = permute!(zeros![2, 3, 4], 1, 0, 2);
}
