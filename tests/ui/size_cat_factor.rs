use tenshape::prelude::*;

fn doubled<B: Dim, C: Dim>(x: &Tensor<shape![B, C]>) -> Tensor<shape![B, 3 * C]> {
    cat!([x, x], dim = 1)
}

fn main() {
    let _ = doubled(&ones![2, 3]);
}
