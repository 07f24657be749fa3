use tenshape::prelude::*;

fn main() {
    let x = zeros![5, 4];
    let _ = slice!(x[..., -5]);
}
