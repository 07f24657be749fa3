use tenshape::prelude::*;

fn floor<B: Dim, N: Dim>(x: &Tensor<shape![B, N]>, least: &Tensor<shape![B]>) -> Tensor<shape![B, N]> {
    x.maximum(least)
}

fn main() {
    let _ = floor(&ones![3, 3], &ones![3]);
}
