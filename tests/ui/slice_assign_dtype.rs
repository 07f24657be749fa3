use tenshape::prelude::*;

fn main() {
    let mut x = tensor![1, 2];
    slice!(x[0] = 0.5);
}
