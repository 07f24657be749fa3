use tenshape::{nn::InstanceNorm2d, prelude::*};

fn main() {
    let _ = InstanceNorm2d::new(dim![3]).forward(&zeros![1, 8, 8, 3]);
}
