use tenshape::prelude::*;

pub fn main() {
    let y = stack!([ones![2, 3], ones![3, 2].t()], dim = 0);
    let _ = y.sum_dim::<2>();
}
