use tenshape::prelude::*;

fn main() {
    let _: Tensor<shape![3, 2]> = zeros![2, 3];
}
