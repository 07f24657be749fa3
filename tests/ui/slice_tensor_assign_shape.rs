use tenshape::prelude::*;

fn main() {
    let mut x = zeros![5, 4];
    slice!(x[tensor![0, 1]] = ones![3, 4]);
}
