use tenshape::{nn::Linear, prelude::*};

fn project<S: Shape, W: Dim>(layer: &Linear<W, W>, x: &Tensor<S>) -> Tensor<S> {
    layer.forward(x)
}

fn main() {
    let _ = project(&Linear::new(dim![3], dim![3]), &zeros![2, 3]);
}
