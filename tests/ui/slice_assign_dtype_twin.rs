use tenshape::prelude::*;

pub fn main() {
    let mut x = tensor![1, 2];
    slice!(x[0] = 5);
}
