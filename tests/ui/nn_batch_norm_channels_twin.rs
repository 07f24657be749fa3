use tenshape::nn::BatchNorm2d;
use tenshape::prelude::*;

pub fn main() {
    let norm = BatchNorm2d::new(dim![8]);
    let _ = norm.forward(&zeros![2, 8, 4, 4]);
}
