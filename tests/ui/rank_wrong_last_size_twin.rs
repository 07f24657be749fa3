use tenshape::prelude::*;

fn center<S: tenshape::shapes::EndsWith<dim![4]>>(x: &Tensor<S>) -> Tensor<S> {
    x - ones![4]
}

pub fn main() {
    let _ = center(&zeros![2, 4]);
}
