use tenshape::prelude::*;

pub fn main() {
    let x = ones![2, 2];
    let _ = einsum!("ij,jk->ik", x, x);
}
