use tenshape::prelude::*;

fn main() {
    let y = ones![2] + ones![2, dtype = f64];
    let _ = y.sum().item();
}
