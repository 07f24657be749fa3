use tenshape::{linalg, prelude::*};

fn main() {
    let (a, b) = (randn![10, 3], ones![10]);
    let x = linalg::lstsq(&a.t(), &b).unwrap();
    println!("{}", a.matmul(&x));
}
