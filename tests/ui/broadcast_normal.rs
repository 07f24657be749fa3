use tenshape::prelude::*;

fn main() {
    let _ = normal!(zeros![3], ones![2]);
}
