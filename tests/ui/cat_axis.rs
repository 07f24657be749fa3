use tenshape::prelude::*;

fn main() {
    let x = ones![2, 3];
    let _ = cat!([x, x, x], dim = 2);
}
