use tenshape::prelude::*;

fn main() {
    let _ = zeros![2, grad = true];
}
