use tenshape::prelude::*;

fn main() {
    let _: Tensor<shape![7 / 2]> = zeros![3];
}
