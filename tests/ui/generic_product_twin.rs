use tenshape::prelude::*;

fn rows<B: Dim, N: Dim>(x: &Tensor<shape![B, N]>) -> usize {
    let flat: Tensor<shape![usize]> = view!(x, -1);
    flat.numel()
}

pub fn main() {
    let _ = rows(&ones![2, 3]);
}
