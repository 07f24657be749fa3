use tenshape::prelude::*;

pub fn main() {
    let mut x = zeros![5, 4];
    slice!(x[0] = ones![4]);
}
