use tenshape::prelude::*;

fn main() {
    let (a, b) = (ones![2, 3], ones![3, 2]);
    let _ = (&a * &b + 1.0).sum();
}
