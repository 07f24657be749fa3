use tenshape::prelude::*;

fn main() {
    let x = tensor![1, 2];
    let _ = (0.5 * &x).sum();
}
