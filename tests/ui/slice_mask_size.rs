use tenshape::prelude::*;

fn main() {
    let x = zeros![5, 4];
    let _ = slice!(x[ones![4, dtype = bool]]).sum_dim::<1>();
}
