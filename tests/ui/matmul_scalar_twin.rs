use tenshape::prelude::*;

pub fn main() {
    let _ = ones![3].matmul(&ones![3]);
}
