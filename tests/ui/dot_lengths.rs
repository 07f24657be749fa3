use tenshape::prelude::*;

fn main() {
    let _ = ones![3].dot(&ones![4]);
}
