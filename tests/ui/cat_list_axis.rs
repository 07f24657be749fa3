use tenshape::prelude::*;

fn main() {
    let rows = vec![ones![3]; 2];
    let _ = cat!(rows, dim = 1).sum();
}
