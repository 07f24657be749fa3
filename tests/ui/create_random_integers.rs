use tenshape::prelude::*;

fn main() {
    let _ = randn![2, dtype = i64];
}
