use tenshape::prelude::*;

pub fn main() {
    assert_eq!(ones![2, 3], ones![2, 3]);
}
