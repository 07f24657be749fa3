use tenshape::nn::MaxPool2d;
use tenshape::prelude::*;

fn halve<C: Dim>(x: &Tensor<shape![C, usize, 4]>) -> f32 {
    MaxPool2d::<2>::new().forward(x).sum().item()
}

pub fn main() {
    let _ = halve(&zeros![1, 2 + 2, 4]);
}
