use tenshape::prelude::*;

fn main() {
    let rows: i32 = 3;
    let x = zeros![rows, 2];
    let _ = x.sum_dim::<0>() + ones![2];
}
