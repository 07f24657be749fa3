use tenshape::prelude::*;

fn main() {
    let _ = ones![2, 3].maximum(&ones![4]).sum_dim::<0>();
}
