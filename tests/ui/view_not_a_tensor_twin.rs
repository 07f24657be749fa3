use tenshape::prelude::*;

pub fn main() {
    let x = ones![4];
    let _ = view!(x, 2, 2).t() + 1.0;
}
