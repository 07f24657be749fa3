use tenshape::prelude::*;

fn rank<S: Shape>(x: &Tensor<S>) -> usize {
    x.flatten::<0, 1>().ndim()
}

fn main() {
    let _ = rank(&zeros![2, 3]);
}
