use tenshape::prelude::*;

pub fn main() {
    let mut x = zeros![2, 3];
    x += ones![2, 3];
}
