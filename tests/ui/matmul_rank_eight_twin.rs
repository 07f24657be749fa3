use tenshape::prelude::*;

pub fn main() {
    let x = ones![2, 2, 2, 2, 2, 2, 3, 4];
    let _ = x.matmul(&ones![4, 6]);
}
