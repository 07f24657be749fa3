use tenshape::nn::Linear;
use tenshape::prelude::*;

fn widen<W: Dim>(width: W) -> Linear<W, dim![4 * W]> {
    Linear::new(width, dim![2 * width])
}

fn main() {
    let _ = widen(dim![2]);
}
