use tenshape::prelude::*;

pub fn main() {
    let (values, indices) = zeros![2, 3].max_dim::<1>();
    let _ = (values.sum(), indices.sum());
}
