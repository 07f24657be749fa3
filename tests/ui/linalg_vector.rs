use tenshape::{linalg, prelude::*};

fn main() {
    let x = randn![4];
    let (q, r) = linalg::qr(&x);
    println!("{}", q.matmul(&r));
}
