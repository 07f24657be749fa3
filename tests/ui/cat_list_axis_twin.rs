use tenshape::prelude::*;

pub fn main() {
    let rows = vec![ones![3]; 2];
    let _ = cat!(rows, dim = 0).sum();
}
