use tenshape::prelude::*;

fn main() {
    let x = zeros![5];
    let _ = slice!(x[..;-1]);
}
