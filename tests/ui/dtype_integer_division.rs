use tenshape::prelude::*;

fn main() {
    let _ = tensor![7, 8] / 2;
}
