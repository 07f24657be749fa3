use tenshape::prelude::*;

pub fn main() {
    let _ = || zeros![1, 128256].matmul(&zeros![128256, 2]);
}
