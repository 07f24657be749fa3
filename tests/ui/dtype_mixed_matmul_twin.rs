use tenshape::prelude::*;

pub fn main() {
    let _ = ones![2, 2].matmul(&tensor![1, 2].to_dtype::<f32>());
}
