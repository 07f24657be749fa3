use tenshape::nn::{Linear, Module};
use tenshape::prelude::*;

#[derive(Module)]
struct Mlp {
    hidden: Linear<dim![784], dim![128]>,
    output: Linear<dim![128], dim![10]>,
}

pub fn main() {
    let mlp = Mlp { hidden: Linear::new(dim![784], dim![128]), output: Linear::new(Default::default(), dim![10]) };
    let hidden = mlp.hidden.forward(&zeros![32, 784]).relu();
    let _ = mlp.output.forward(&hidden).softmax::<1>();
}
