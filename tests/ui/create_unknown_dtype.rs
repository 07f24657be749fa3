use tenshape::prelude::*;

fn main() {
    let x = zeros![2, dtype = u32];
    let _ = x.sum();
}
