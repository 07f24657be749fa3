use tenshape::prelude::*;

pub fn main() {
    let w = ones![3, 2];
    let _ = ones![2, 3].matmul(&w);
}
