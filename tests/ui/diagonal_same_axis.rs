use tenshape::prelude::*;

fn main() {
    let _ = diagonal!(zeros![3, 3], 0, 0, 0).sum();
}
