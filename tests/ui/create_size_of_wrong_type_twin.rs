use tenshape::prelude::*;

pub fn main() {
    let rows: usize = 3;
    let x = zeros![rows, 2];
    let _ = x.sum_dim::<0>() + ones![2];
}
