use tenshape::prelude::*;

#[tenshape::shaped]
#[derive(Clone, Debug)]
struct Pair<W: Dim>(Tensor<shape![2 * W]>);

pub fn main() {
    let _ = Pair::<dim![1]>(zeros![2]).clone().0;
}
