use std::cell::Cell;

use tenshape::nn::Module;
use tenshape::prelude::*;

#[derive(Module)]
struct Model {
    weight: Tensor<shape![2]>,
    steps: Cell<usize>,
}

fn main() {
    let model = Model { weight: ones![2], steps: Cell::new(0) };
    model.steps.set(model.num_parameters());
}
