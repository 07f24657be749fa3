use tenshape::prelude::*;

fn double<S: Shape, W: Dim>(x: &Tensor<shape![..S, W]>) {
    let _ = x * 2;
}

fn main() {
    double::<shape![2], dim![3]>(&zeros![2, 3]);
}
