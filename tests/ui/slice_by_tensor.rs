use tenshape::prelude::*;

fn main() {
    let x = zeros![5, 4];
    let _ = slice!(x[tensor![0.0, 1.0]]) + ones![2, 4];
}
