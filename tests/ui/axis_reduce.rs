use tenshape::prelude::*;

fn main() {
    let y = zeros![2, 3].sum_dim::<2>();
    let _ = y + ones![2];
}
