use tenshape::prelude::*;

fn heads<B: Dim, C: Dim, H: Dim>(x: &Tensor<shape![B, C]>, heads: H) -> Tensor<shape![B, H, C / H]> {
    view!(x, x.shape().0, heads, -1)
}

pub fn main() {
    let _ = heads(&ones![2, 6], dim![3]);
}
