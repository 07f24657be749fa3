use tenshape::prelude::*;

fn affine<B: Dim, In: Dim, Out: Dim>(
    x: &Tensor<shape![B, In]>,
    weight: &Tensor<shape![In, Out]>,
    bias: &Tensor<shape![Out]>,
) -> Tensor<shape![B, Out]> {
    x.matmul(weight) + bias
}

pub fn main() {
    let _ = affine(&ones![2, 3], &ones![3, 4], &ones![4]);
}
