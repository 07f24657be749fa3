use tenshape::prelude::*;

fn main() {
    let x = zeros![1, 1, 1, 1, 1, 1, 1, 1];
    let _ = slice!(x[tensor![[0]]]).relu();
}
