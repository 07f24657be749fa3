use tenshape::prelude::*;

fn gram<B: Dim, N: Dim>(x: &Tensor<shape![B, N]>) -> Tensor<shape![B, B]> {
    x.matmul(&x.t())
}

pub fn main() {
    let _ = gram(&ones![2, 3]);
}
