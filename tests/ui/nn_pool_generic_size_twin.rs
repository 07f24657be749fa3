use tenshape::nn::MaxPool2d;
use tenshape::prelude::*;

fn halve<H: Dim>(x: &Tensor<shape![1, H, 4]>) -> f32 {
    MaxPool2d::<2>::new().forward_generic(x).sum().item()
}

pub fn main() {
    let _ = halve(&zeros![1, 2 + 2, 4]);
}
