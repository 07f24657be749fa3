use tenshape::prelude::*;

pub fn main() {
    let x = zeros![5, 4];
    let _ = slice!(x[tensor![0, 1], tensor![0, 1]]) + ones![2];
}
