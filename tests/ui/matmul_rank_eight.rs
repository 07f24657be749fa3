use tenshape::prelude::*;

fn main() {
    let x = ones![2, 2, 2, 2, 2, 2, 3, 4];
    let _ = x.matmul(&ones![5, 6]);
}
