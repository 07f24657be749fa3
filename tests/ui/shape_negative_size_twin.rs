use tenshape::prelude::*;

pub fn main() {
    let _: Tensor<shape![usize, 2]> = zeros![1 + 1, 2];
}
