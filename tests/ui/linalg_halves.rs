use tenshape::{linalg, prelude::*};

fn main() {
    let a = eye!(3, dtype = bf16);
    let volume = linalg::det(&a);
    println!("{}", volume.item());
}
