use tenshape::prelude::*;

dims!(Batch, Seq);

fn main() {
    let x = zeros![Batch(2), Seq(3), Seq(3)];
    let _ = narrow!(x, Seq, 0, 2).exp();
}
