use tenshape::{linalg, prelude::*};

pub fn main() {
    let x = randn![100, 3];
    let (variances, axes) = linalg::eigh(&x.t().matmul(&x)).unwrap();
    println!("{} {}", variances.sum(), x.matmul(&axes));
}
