use tenshape::nn::Module;
use tenshape::prelude::*;

#[derive(Module)]
struct Model(#[module(rename = "weight")] Tensor<shape![2]>);

pub fn main() {
    let _ = Model(ones![2]).num_parameters();
}
