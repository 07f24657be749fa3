use tenshape::prelude::*;

fn pairs<B: Dim, W: Dim>(x: &Tensor<shape![B, W]>) -> usize {
    let split = |y: &Tensor<_>| view!(y, x.shape().0, -1, 2);
    split(x).numel()
}

fn main() {
    let _ = pairs(&ones![2, 4]);
}
