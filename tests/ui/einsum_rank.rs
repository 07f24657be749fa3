use tenshape::prelude::*;

fn main() {
    let _ = einsum!("ij,jk->ik", ones![4, 2, 3], ones![3, 5]);
}
