use tenshape::prelude::*;

fn main() {
    let y = ones![2, 3] + ones![2];
    let _ = y.matmul(&ones![3, 4]).sum().item();
}
