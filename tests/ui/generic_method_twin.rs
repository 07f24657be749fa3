use tenshape::prelude::*;

fn floor<B: Dim, N: Dim>(x: &Tensor<shape![B, N]>, least: &Tensor<shape![N]>) -> Tensor<shape![B, N]> {
    x.maximum(least)
}

pub fn main() {
    let _ = floor(&ones![3, 3], &ones![3]);
}
