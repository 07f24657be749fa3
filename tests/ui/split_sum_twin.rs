use tenshape::prelude::*;

pub fn main() {
    let (a, b) = split!(zeros![5, 2], [2, 3], dim = 0);
    let _ = (a + ones![2, 2], b + ones![3, 2]);
}
