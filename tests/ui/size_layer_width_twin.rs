use tenshape::nn::Linear;
use tenshape::prelude::*;

fn widen<W: Dim>(width: W) -> Linear<W, dim![4 * W]> {
    Linear::new(width, dim![4 * width])
}

pub fn main() {
    let _ = widen(dim![2]);
}
