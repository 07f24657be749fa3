use tenshape::prelude::*;

fn affine<B: Dim, In: Dim, Out: Dim>(
    x: &Tensor<shape![B, In]>,
    weight: &Tensor<shape![In, Out]>,
    bias: &Tensor<shape![In]>,
) -> Tensor<shape![B, Out]> {
    x.matmul(weight) + bias
}

fn main() {
    let _ = affine(&ones![2, 3], &ones![3, 4], &ones![3]);
}
