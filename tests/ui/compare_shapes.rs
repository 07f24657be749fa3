use tenshape::prelude::*;

fn main() {
    assert_eq!(ones![2, 3], ones![3, 2]);
}
