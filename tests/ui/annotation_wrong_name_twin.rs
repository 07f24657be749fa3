use tenshape::prelude::*;

dims!(Batch, Seq);

pub fn main() {
    let x = zeros![Batch(2), Seq(5), 768];
    let _: Tensor<shape![Batch, Seq]> = x.sum_dim::<-1>();
}
