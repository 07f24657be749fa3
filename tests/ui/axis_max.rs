use tenshape::prelude::*;

fn main() {
    let (values, indices) = zeros![2, 3].max_dim::<2>();
    let _ = (values.sum(), indices.sum());
}
