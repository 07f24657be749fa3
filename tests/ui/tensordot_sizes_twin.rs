use tenshape::prelude::*;

pub fn main() {
    let (a, b) = (randn![2, 3], randn![4, 3]);
    println!("{}", a.tensordot(&b, axes![1], axes![1]));
}
