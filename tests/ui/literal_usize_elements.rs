use tenshape::prelude::*;

fn main() {
    let n = "abc".len();
    let x = tensor![n, 1];
    let _ = x.sum().item() + 1;
}
