use tenshape::prelude::*;

dims!(Batch, Seq);

fn main() {
    let x = zeros![Batch(2), Seq(5), 768];
    let _: Tensor<shape![Seq, Batch]> = x.sum_dim::<-1>();
}
