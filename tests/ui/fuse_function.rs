use tenshape::prelude::*;

fn main() {
    let x = ones![3];
    let _ = fuse!(x * Tensor::exp(&x));
}
