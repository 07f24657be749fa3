use tenshape::prelude::*;

dims!(Batch, Seq);

pub fn main() {
    let x = zeros![Batch(2), Seq(5), 768];
    let y = rearrange!(x, "b s (h d) -> b h s d", h = 12);
    let _: Tensor<shape![Batch, 12, Seq, 64]> = y;
}
