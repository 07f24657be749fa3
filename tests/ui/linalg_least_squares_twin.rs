use tenshape::{linalg, prelude::*};

pub fn main() {
    let (a, b) = (randn![10, 3], ones![10]);
    let x = linalg::lstsq(&a, &b).unwrap();
    println!("{}", a.matmul(&x));
}
