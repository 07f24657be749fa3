use tenshape::prelude::*;

pub fn main() {
    let x = zeros![2, dtype = i32];
    let _ = x.sum();
}
