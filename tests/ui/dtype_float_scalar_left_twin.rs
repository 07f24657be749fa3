use tenshape::prelude::*;

pub fn main() {
    let x = tensor![1, 2].to_dtype::<f32>();
    let _ = (0.5 * &x).sum();
}
