use tenshape::prelude::*;

fn main() {
    let _ = || zeros![1, 128256].matmul(&zeros![50257, 2]);
}
