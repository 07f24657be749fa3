use tenshape::prelude::*;

dims!(Batch);

fn main() {
    let x = ones![Batch(2), requires_grad = true];
    x.square().backward();
}
