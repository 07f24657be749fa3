use tenshape::prelude::*;

dims!(Batch, Seq);

pub fn main() {
    let x = zeros![Batch(2), Seq(5), 768];
    let _ = einsum!("batch seq width, batch seq width -> batch", x, x);
}
