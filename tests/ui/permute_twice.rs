use tenshape::prelude::*;

fn main() {
    let y = permute!(zeros![2, 3, 4], 2, 0, 0);
    let _ = y + ones![3];
}
