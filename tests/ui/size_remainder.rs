use tenshape::prelude::*;

type Width = dim![5];

fn main() {
    let _: Tensor<shape![Width % 2]> = zeros![Width::default() - 4];
}
