use tenshape::prelude::*;

dims!(Batch, Seq);

pub fn main() {
    let x = zeros![Batch(2), Seq(3), 8];
    let _ = permute!(x, Seq, Batch, -1);
}
