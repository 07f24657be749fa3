use tenshape::prelude::*;

fn pairs<B: Dim, W: Dim>(x: &Tensor<shape![B, W]>) -> usize {
    let split = |y: &Tensor<shape![B, W]>| view!(y, x.shape().0, -1, 2);
    split(x).numel()
}

pub fn main() {
    let _ = pairs(&ones![2, 4]);
}
