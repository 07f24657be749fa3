use tenshape::prelude::*;

fn main() {
    let _ = ones![3].tril(0);
}
