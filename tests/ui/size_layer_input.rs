use tenshape::nn::Linear;
use tenshape::prelude::*;

fn narrow<W: Dim>(down: &Linear<dim![4 * W], W>, x: &Tensor<shape![W]>) -> f32 {
    down.forward(x).sum().item()
}

fn main() {
    let _ = narrow(&Linear::default(), &ones![2]);
}
