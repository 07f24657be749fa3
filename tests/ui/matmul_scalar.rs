use tenshape::prelude::*;

fn main() {
    let _ = ones![3].matmul(&ones![3].sum());
}
