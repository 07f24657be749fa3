use tenshape::prelude::*;

dims!(Batch, Seq);

pub fn main() {
    let x = zeros![Batch(2), Seq(5), 768];
    let (batch, seq, _) = x.shape();
    let heads = view!(x, batch, seq, 12, -1);
    let _: Tensor<shape![Batch, 12, Seq, 64]> = heads.transpose::<1, 2>();
}
