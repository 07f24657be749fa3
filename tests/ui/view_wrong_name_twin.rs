use tenshape::prelude::*;

dims!(Batch, Seq);

pub fn main() {
    let x = zeros![Batch(2), Seq(5), 768];
    let (batch, seq) = (x.shape().0, x.shape().1);
    let _ = view!(x, seq * 2, batch, 384);
    let _ = batch;
}
