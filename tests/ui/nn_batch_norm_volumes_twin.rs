use tenshape::nn::BatchNorm3d;
use tenshape::prelude::*;

pub fn main() {
    let _ = BatchNorm3d::new(dim![3]).forward(&zeros![2, 3, 4, 4, 4]);
}
