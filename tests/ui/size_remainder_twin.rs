use tenshape::prelude::*;

type Width = dim![5];

pub fn main() {
    let _: Tensor<shape![{ 5 % 2 }]> = zeros![Width::default() - 4];
}
