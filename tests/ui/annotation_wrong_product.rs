use tenshape::prelude::*;

fn main() {
    let _: Tensor<shape![2, 4]> = ones![2, 3].matmul(&ones![3, 5]);
}
