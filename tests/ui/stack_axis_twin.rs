use tenshape::prelude::*;

pub fn main() {
    let x = ones![2, 3];
    let _ = stack!([x, x], dim = 2);
}
