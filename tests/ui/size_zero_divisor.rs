use tenshape::prelude::*;

type Width = dim![4];

fn main() {
    let _: Tensor<shape![Width / 0]> = zeros![2];
}
