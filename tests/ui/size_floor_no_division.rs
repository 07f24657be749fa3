use tenshape::prelude::*;

type Width = dim![5];

fn main() {
    let _: Tensor<shape![floor(Width * 2)]> = zeros![2];
}
