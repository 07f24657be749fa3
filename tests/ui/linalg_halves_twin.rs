use tenshape::{linalg, prelude::*};

pub fn main() {
    let a = eye!(3, dtype = bf16);
    let volume = linalg::det(&a.to_dtype::<f32>());
    println!("{}", volume.item());
}
