use tenshape::nn::Module;
use tenshape::prelude::*;

#[derive(Module)]
struct Model(#[module(name = "weight")] Tensor<shape![2]>);

fn main() {
    let _ = Model(ones![2]).num_parameters();
}
