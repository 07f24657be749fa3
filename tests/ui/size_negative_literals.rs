use tenshape::prelude::*;

fn main() {
    let _: Tensor<shape![3 - 5]> = zeros![2];
}
