use tenshape::prelude::*;

fn joined<A: Dim, B: Dim>(a: &Tensor<shape![A]>, b: &Tensor<shape![B]>) -> Tensor<shape![A + B]> {
    cat!([a, b])
}

pub fn main() {
    let _ = joined(&ones![2], &ones![3]);
}
