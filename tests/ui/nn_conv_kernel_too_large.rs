use tenshape::nn::Window;
use tenshape::prelude::*;

fn main() {
    let (x, weight) = (zeros![1, 4, 9], zeros![2, 1, 5, 5]);
    let _ = x.conv2d(&weight, None, Window::<5, 1>).sum_dim::<2>();
}
