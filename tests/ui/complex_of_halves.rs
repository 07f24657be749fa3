use tenshape::prelude::*;

fn main() {
    let _ = ones![2, dtype = bf16].to_complex();
}
