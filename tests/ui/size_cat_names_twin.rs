use tenshape::prelude::*;

dims!(Seq);

pub fn main() {
    let x = ones![Seq(2)];
    let _: Tensor<shape![2 * Seq]> = cat!([x, x]);
}
