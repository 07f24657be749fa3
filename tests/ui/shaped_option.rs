use tenshape::prelude::*;

#[tenshape::shaped(Clone)]
#[derive(Clone)]
struct Pair<W: Dim>(Tensor<shape![2 * W]>);

fn main() {
    let _ = Pair::<dim![1]>(zeros![2]).clone().0;
}
