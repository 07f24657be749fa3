use tenshape::prelude::*;

fn softplus<S: Shape, T: Numeric>(x: &Tensor<S, T>) -> Tensor<S, T> {
    x.abs().log1p()
}

fn main() {
    let _ = softplus(&ones![2]);
}
