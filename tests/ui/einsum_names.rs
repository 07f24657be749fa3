use tenshape::prelude::*;

dims!(Batch, Seq);

fn main() {
    let x = zeros![Batch(2), Seq(5), 768];
    let _ = einsum!("batch seq width, seq batch width -> batch", x, x);
}
