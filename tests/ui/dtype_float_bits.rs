use tenshape::prelude::*;

fn main() {
    let x = tensor![1.0, 2.0];
    println!("{}", x.bitwise_and(1));
}
