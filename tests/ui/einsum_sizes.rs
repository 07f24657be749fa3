use tenshape::prelude::*;

fn main() {
    let y = einsum!("ij,jk->ik", ones![2, 3], ones![5, 3]);
    let _ = y + ones![5];
}
