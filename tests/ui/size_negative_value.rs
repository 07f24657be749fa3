use tenshape::prelude::*;

fn main() {
    let (rows, _) = zeros![2, 768].shape();
    let _ = zeros![rows - 3].sum_dim::<0>();
}
