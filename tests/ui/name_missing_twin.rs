use tenshape::prelude::*;

dims!(Batch, Seq, Heads);

pub fn main() {
    let x = zeros![Batch(2), Seq(3), 8];
    let _ = x.mean_dims(axes![Seq]).exp();
}
