use tenshape::prelude::*;

pub fn main() {
    let x = randn![3, 10];
    println!("{}", x.cov());
}
