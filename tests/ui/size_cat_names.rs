use tenshape::prelude::*;

dims!(Seq);

fn main() {
    let x = ones![Seq(2)];
    let _: Tensor<shape![Seq]> = cat!([x, x]);
}
