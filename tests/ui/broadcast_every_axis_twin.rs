use tenshape::prelude::*;

pub fn main() {
    let (a, b) = (ones![2, 3], ones![3, 2]);
    let _ = (&a * b.t() + 1.0).sum();
}
