use tenshape::prelude::*;

pub fn main() {
    let y = ones![2, 3] + ones![2, 1];
    let _ = y.matmul(&ones![3, 4]).sum().item();
}
