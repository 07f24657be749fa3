use tenshape::prelude::*;

fn center<S: Shape>(x: &Tensor<S>) -> Tensor<S> {
    x - x.mean_keepdim::<-1>()
}

fn main() {
    let _ = center(&ones![2, 3]);
}
