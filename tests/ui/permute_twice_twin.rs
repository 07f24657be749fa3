use tenshape::prelude::*;

pub fn main() {
    let y = permute!(zeros![2, 3, 4], 2, 0, 1);
    let _ = y + ones![3];
}
