use tenshape::prelude::*;

fn softplus<S: Shape, T: Float>(x: &Tensor<S, T>) -> Tensor<S, T> {
    x.abs().log1p()
}

pub fn main() {
    let _ = softplus(&ones![2]);
}
