use tenshape::prelude::*;

fn main() {
    let x = ones![2, 3];
    let _ = stack!([x, x], dim = 3);
}
