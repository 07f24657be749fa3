use tenshape::prelude::*;

pub fn main() {
    let x = zeros![5];
    let _ = slice!(x[..;2]);
}
