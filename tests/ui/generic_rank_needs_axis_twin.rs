use tenshape::prelude::*;

fn center<S: tenshape::shapes::HasAxis<-1>>(x: &Tensor<S>) -> Tensor<S> {
    x - x.mean_keepdim::<-1>()
}

pub fn main() {
    let _ = center(&ones![2, 3]);
}
