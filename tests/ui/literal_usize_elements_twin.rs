use tenshape::prelude::*;

pub fn main() {
    let n = "abc".len();
    let x = tensor![n, 1, dtype = i64];
    let _ = x.sum().item() + 1;
}
