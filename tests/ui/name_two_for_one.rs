use tenshape::prelude::*;

dims!(Batch, Seq);

fn main() {
    let x = zeros![Batch(2), Seq(3), 8];
    let _ = x.cumsum_dims(axes![Batch, Seq]);
}
