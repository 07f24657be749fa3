use tenshape::prelude::*;

fn rows<B: Dim, N: Dim>(x: &Tensor<shape![B, N]>) -> usize {
    let flat: Tensor<shape![B * N]> = view!(x, -1);
    flat.numel()
}

fn main() {
    let _ = rows(&ones![2, 3]);
}
