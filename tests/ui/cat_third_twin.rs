use tenshape::prelude::*;

pub fn main() {
    let (a, b) = (ones![2, 3], ones![2, 3]);
    let _ = cat!([a, a, b, a], dim = 0);
}
