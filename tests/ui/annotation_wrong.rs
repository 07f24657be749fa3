use tenshape::prelude::*;

fn main() {
    let y: Tensor<shape![2, 4000]> = view!(zeros![12, 23, 32], 2, -1);
    let _ = y.sum();
}
