use tenshape::prelude::*;

pub fn main() {
    let _ = tensor![7, 8].to_dtype::<f32>().div(2.0);
}
