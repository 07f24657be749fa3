use tenshape::prelude::*;

pub fn main() {
    let y = ones![2] + ones![2, dtype = f64].to_dtype::<f32>();
    let _ = y.sum().item();
}
