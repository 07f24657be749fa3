use tenshape::prelude::*;

pub fn main() {
    let x = tensor![1, 2];
    println!("{}", x.bitwise_and(1));
}
