use tenshape::prelude::*;

pub fn main() {
    let x = zeros![5, 4];
    let _ = slice!(x[0, 0]).item();
}
