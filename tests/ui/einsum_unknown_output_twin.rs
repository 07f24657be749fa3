use tenshape::prelude::*;

pub fn main() {
    let _ = einsum!("ij->ij", ones![2, 3]);
}
