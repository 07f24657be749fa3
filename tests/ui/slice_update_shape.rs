use tenshape::prelude::*;

fn main() {
    let mut x = zeros![5, 4];
    slice!(x[.., 0] += ones![4]);
}
