use tenshape::prelude::*;

pub fn main() {
    let x = ones![3];
    let _ = fuse!(x * x.exp());
}
