use tenshape::prelude::*;

pub fn main() {
    let _ = ones![2, 3].maximum(&ones![3]).sum_dim::<0>();
}
