use tenshape::prelude::*;

fn main() {
    let _ = einsum!("ij->ik", ones![2, 3]);
}
