use tenshape::prelude::*;

fn main() {
    let _ = ones![2] + [1.0, 2.0];
}
