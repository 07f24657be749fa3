use tenshape::prelude::*;

dims!(Batch);

pub fn main() {
    let x = ones![Batch(2), requires_grad = true];
    x.square().mean().backward();
}
