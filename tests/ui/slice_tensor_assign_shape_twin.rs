use tenshape::prelude::*;

pub fn main() {
    let mut x = zeros![5, 4];
    slice!(x[tensor![0, 1]] = ones![2, 4]);
}
