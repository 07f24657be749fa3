use tenshape::prelude::*;

pub fn main() {
    let _ = normal!(zeros![3], ones![3]);
}
