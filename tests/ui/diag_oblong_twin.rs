use tenshape::prelude::*;

pub fn main() {
    let x = randn![3, 3];
    println!("{}", x.diag());
}
