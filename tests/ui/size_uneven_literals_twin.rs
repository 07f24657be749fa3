use tenshape::prelude::*;

pub fn main() {
    let _: Tensor<shape![floor(7 / 2)]> = zeros![3];
}
