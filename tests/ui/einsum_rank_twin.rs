use tenshape::prelude::*;

pub fn main() {
    let _ = einsum!("bij,jk->ik", ones![4, 2, 3], ones![3, 5]);
}
