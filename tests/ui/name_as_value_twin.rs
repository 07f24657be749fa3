use tenshape::prelude::*;

dims!(Batch, Seq);

pub fn main() {
    let x = zeros![Batch(2), Seq(3), 8];
    let _ = chunk!(x, 3, dim = Seq);
}
