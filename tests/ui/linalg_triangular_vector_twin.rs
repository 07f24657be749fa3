use tenshape::{linalg, prelude::*};

pub fn main() {
    let (a, b) = (eye!(3), ones![3]);
    let x = linalg::solve_triangular(&a, &b.unsqueeze::<1>(), true).unwrap();
    println!("{}", a.matmul(&x));
}
