use tenshape::prelude::*;

pub fn main() {
    let y: Tensor<shape![2, 4416]> = view!(zeros![12, 23, 32], 2, -1);
    let _ = y.sum();
}
