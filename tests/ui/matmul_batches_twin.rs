use tenshape::prelude::*;

pub fn main() {
    let _ = ones![2, 3, 4].matmul(&ones![2, 4, 3]);
}
