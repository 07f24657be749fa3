use tenshape::prelude::*;

fn main() {
    let (a, b) = (ones![2, 3], ones![2, 4]);
    let _ = cat!([a, a, b, a], dim = 0);
}
