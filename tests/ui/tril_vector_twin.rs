use tenshape::prelude::*;

pub fn main() {
    let _ = ones![3, 3].tril(0);
}
