use tenshape::prelude::*;

fn main() {
    let _: Tensor<shape![-1, 2]> = zeros![1 + 1, 2];
}
