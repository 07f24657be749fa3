use tenshape::prelude::*;

dims!(Batch, Seq);

pub fn main() {
    let x = zeros![Batch(2), Seq(5), 768];
    let scores = x.matmul(&x.transpose::<1, 2>());
    let _: Tensor<shape![Batch, Seq, Seq]> = scores.softmax::<-1>();
}
