use tenshape::prelude::*;

pub fn main() {
    let _ = randn![2, dtype = f64];
}
