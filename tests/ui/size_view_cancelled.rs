use tenshape::prelude::*;

fn rows<B: Dim, C: Dim>(x: &Tensor<shape![B, C]>) -> Tensor<shape![B, 3, 3]> {
    view!(zeros![x.shape().0, 12], x.shape().0, 3, -1)
}

fn main() {
    let _ = rows(&ones![2, 6]);
}
