use tenshape::prelude::*;

pub fn main() {
    let (_, width) = zeros![2, 768].shape();
    let _ = zeros![width / 12].sum_dim::<0>();
}
