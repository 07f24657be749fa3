use tenshape::{nn::Linear, prelude::*};

fn project<S: tenshape::shapes::EndsWith<W>, W: Dim>(layer: &Linear<W, W>, x: &Tensor<S>) -> Tensor<S> {
    layer.forward(x)
}

pub fn main() {
    let _ = project(&Linear::new(dim![3], dim![3]), &zeros![2, 3]);
}
