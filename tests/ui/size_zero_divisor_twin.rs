use tenshape::prelude::*;

type Width = dim![4];

pub fn main() {
    let _: Tensor<shape![Width / 2]> = zeros![2];
}
