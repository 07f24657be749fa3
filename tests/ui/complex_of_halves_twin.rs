use tenshape::prelude::*;

pub fn main() {
    let _ = ones![2, dtype = f64].to_complex();
}
