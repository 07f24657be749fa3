use tenshape::prelude::*;

fn rows<B: Dim, N: Dim>(x: &Tensor<shape![B, N]>) -> usize {
    x.flatten::<0, 1>().numel()
}

fn main() {
    let _ = rows(&ones![2, 3]);
}
