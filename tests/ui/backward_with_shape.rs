use tenshape::prelude::*;

fn main() {
    let x = ones![3, requires_grad = true];
    x.square().backward_with(&ones![2]);
}
