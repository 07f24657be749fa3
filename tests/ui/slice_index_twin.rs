use tenshape::prelude::*;

pub fn main() {
    let x = zeros![5, 4];
    let _ = slice!(x[4, 0]).item();
}
