use tenshape::prelude::*;

dims!(Batch, Seq, Heads);

pub fn main() {
    let x = zeros![Batch(2), Seq(3), 8];
    let _ = cat!([x, x], dim = Seq);
}
