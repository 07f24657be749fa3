use tenshape::prelude::*;

fn pool<B: Dim, N: Dim, W: Dim>(x: &Tensor<shape![B, W]>, _: N) -> Tensor<shape![B]> {
    x.sum_dims(axes![W])
}

pub fn main() {
    let _ = pool(&zeros![2, 3], 3);
}
