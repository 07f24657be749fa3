use tenshape::{linalg, prelude::*};

pub fn main() {
    let (a, b) = (eye!(3), ones![2, 3]);
    let x = linalg::solve(&a, &b.t()).unwrap();
    println!("{}", a.matmul(&x));
}
