use tenshape::prelude::*;

fn rows<B: Dim, N: Dim>(x: &Tensor<shape![B, N]>) -> usize {
    view!(x, -1).numel()
}

pub fn main() {
    let _ = rows(&ones![2, 3]);
}
