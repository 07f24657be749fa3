use tenshape::prelude::*;

pub fn main() {
    let _ = ones![3, 4].mm(&ones![4, 5]);
}
