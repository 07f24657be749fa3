use tenshape::prelude::*;

pub fn main() {
    let _ = ones![2, 3].sum().item();
}
