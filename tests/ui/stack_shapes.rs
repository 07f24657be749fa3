use tenshape::prelude::*;

fn main() {
    let y = stack!([ones![2, 3], ones![3, 2]], dim = 0);
    let _ = y.sum_dim::<2>();
}
