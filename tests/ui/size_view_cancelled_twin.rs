use tenshape::prelude::*;

fn rows<B: Dim, C: Dim>(x: &Tensor<shape![B, C]>) -> Tensor<shape![B, 3, 4]> {
    view!(zeros![x.shape().0, 12], x.shape().0, 3, -1)
}

pub fn main() {
    let _ = rows(&ones![2, 6]);
}
