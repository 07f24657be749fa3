use tenshape::nn::{Generic, Window};
use tenshape::prelude::*;

fn halve<L: Dim>(x: &Tensor<shape![1, L]>) -> Tensor<shape![1, floor(L / 2)]> {
    x.max_pool1d(Generic(Window::<2, 2>))
}

pub fn main() {
    let _ = halve(&zeros![1, 4]);
}
