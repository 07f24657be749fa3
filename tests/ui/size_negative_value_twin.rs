use tenshape::prelude::*;

pub fn main() {
    let (rows, _) = zeros![2, 768].shape();
    let _ = zeros![rows - 1].sum_dim::<0>();
}
