use tenshape::prelude::*;

pub fn main() {
    let _: Tensor<shape![2, 3]> = zeros![2, 3];
}
