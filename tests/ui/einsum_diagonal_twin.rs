use tenshape::prelude::*;

pub fn main() {
    let _ = einsum!("ii->i", ones![2, 2]);
}
