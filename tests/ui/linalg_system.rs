use tenshape::{linalg, prelude::*};

fn main() {
    let (a, b) = (eye!(3), ones![2, 3]);
    let x = linalg::solve(&a, &b).unwrap();
    println!("{}", a.matmul(&x));
}
