use tenshape::{linalg, prelude::*};

fn main() {
    let (a, b) = (eye!(3), ones![3]);
    let x = linalg::solve_triangular(&a, &b, true).unwrap();
    println!("{}", a.matmul(&x));
}
