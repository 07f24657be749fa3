use tenshape::{linalg, prelude::*};

pub fn main() {
    let x = randn![4];
    let (q, r) = linalg::qr(&x.unsqueeze::<1>());
    println!("{}", q.matmul(&r));
}
