use tenshape::prelude::*;

fn double<S: tenshape::shapes::EndsWith<W>, W: Dim>(x: &Tensor<S>) {
    let _ = x * 2;
}

pub fn main() {
    double::<_, dim![3]>(&zeros![2, 3]);
}
