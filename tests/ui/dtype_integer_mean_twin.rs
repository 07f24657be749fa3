use tenshape::prelude::*;

pub fn main() {
    let _ = tensor![1, 2].to_dtype::<f32>().mean().item();
}
