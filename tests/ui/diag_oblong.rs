use tenshape::prelude::*;

fn main() {
    let x = randn![3, 4];
    println!("{}", x.diag());
}
