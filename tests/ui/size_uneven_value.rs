use tenshape::prelude::*;

fn main() {
    let (_, width) = zeros![2, 768].shape();
    let _ = zeros![width / 7].sum_dim::<0>();
}
