use tenshape::prelude::*;

fn main() {
    let _ = ones![2, 3, 4].mm(&ones![4, 5]);
}
