use tenshape::prelude::*;

fn main() {
    let _ = ones![2, 2].matmul(&tensor![1, 2]);
}
