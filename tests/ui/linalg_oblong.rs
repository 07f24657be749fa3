use tenshape::{linalg, prelude::*};

fn main() {
    let x = randn![100, 3];
    let (variances, axes) = linalg::eigh(&x).unwrap();
    println!("{} {}", variances.sum(), x.matmul(&axes));
}
