use tenshape::{nn::InstanceNorm2d, prelude::*};

pub fn main() {
    let _ = InstanceNorm2d::new(dim![3]).forward(&zeros![1, 3, 8, 8]);
}
