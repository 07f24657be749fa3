use tenshape::nn::Conv2d;
use tenshape::prelude::*;

fn main() {
    let conv = Conv2d::<_, _, 3>::new(dim![1], dim![8]);
    let _ = conv.forward(&zeros![2, 3, 32, 32]).relu().sum_dim::<3>();
}
