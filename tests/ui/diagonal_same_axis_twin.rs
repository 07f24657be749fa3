use tenshape::prelude::*;

pub fn main() {
    let _ = diagonal!(zeros![3, 3], 0, 0, 1).sum();
}
