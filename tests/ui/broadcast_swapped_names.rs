use tenshape::prelude::*;

dims!(Batch, Seq);

fn main() {
    let (a, b) = (ones![Batch(2), Seq(2)], ones![Seq(2), Batch(2)]);
    let _ = a + b;
}
