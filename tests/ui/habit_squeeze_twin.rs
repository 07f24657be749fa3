use tenshape::prelude::*;

pub fn main() {
    let x = zeros![2, 1];
    let _ = x.squeeze_all();
}
