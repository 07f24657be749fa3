use tenshape::prelude::*;

fn rank<S: tenshape::shapes::Flatten<0, 1>>(x: &Tensor<S>) -> usize {
    x.flatten::<0, 1>().ndim()
}

pub fn main() {
    let _ = rank(&zeros![2, 3]);
}
