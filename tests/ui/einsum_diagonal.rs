use tenshape::prelude::*;

fn main() {
    let _ = einsum!("ii->i", ones![2, 3]);
}
