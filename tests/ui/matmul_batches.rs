use tenshape::prelude::*;

fn main() {
    let _ = ones![2, 3, 4].matmul(&ones![5, 4, 3]);
}
