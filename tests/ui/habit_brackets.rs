use tenshape::prelude::*;

fn main() {
    let x = zeros![2, 3];
    let _ = x[0];
}
