use tenshape::prelude::*;

fn main() {
    let mut x = zeros![2, 1];
    x.mul_(&ones![2, 3]).add_(1.0);
}
