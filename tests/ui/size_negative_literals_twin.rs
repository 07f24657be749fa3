use tenshape::prelude::*;

pub fn main() {
    let _: Tensor<shape![5 - 3]> = zeros![2];
}
