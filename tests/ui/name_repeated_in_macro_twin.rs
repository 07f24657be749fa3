use tenshape::prelude::*;

dims!(Batch, Seq);

pub fn main() {
    let x = zeros![Batch(2), Seq(3), Seq(3)];
    let _ = narrow!(x, 1, 0, 2).exp();
}
