use tenshape::prelude::*;

pub fn main() {
    let _ = ones![3].dot(&ones![3]);
}
