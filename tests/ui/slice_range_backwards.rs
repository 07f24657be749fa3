use tenshape::prelude::*;

fn main() {
    let x = zeros![8];
    let _ = slice!(x[5..3]);
}
