use tenshape::prelude::*;

fn main() {
    let x = randn![2, 3, 10];
    println!("{}", x.cov());
}
