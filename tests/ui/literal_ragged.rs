use tenshape::prelude::*;

fn main() {
    let x = tensor![[1, 2], [3]];
    let _ = x.t() + 1;
}
