use tenshape::prelude::*;

pub fn main() {
    let x = zeros![8];
    let _ = slice!(x[3..5]);
}
