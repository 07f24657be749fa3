use tenshape::prelude::*;

pub fn main() {
    let y = einsum!("ij,kj->ik", ones![2, 3], ones![5, 3]);
    let _ = y + ones![5];
}
