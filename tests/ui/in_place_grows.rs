use tenshape::prelude::*;

fn main() {
    let mut x = zeros![3];
    x += ones![2, 3];
}
