use tenshape::nn::ConvTranspose2d;
use tenshape::prelude::*;

fn main() {
    let up = ConvTranspose2d::<_, _, 4, 2, 1>::new(dim![3], dim![8]);
    let _ = up.forward(&zeros![2, 8, 16, 16]).relu();
}
