use tenshape::prelude::*;

pub fn main() {
    let _: Tensor<shape![2, 5]> = ones![2, 3].matmul(&ones![3, 5]);
}
