use tenshape::prelude::*;

pub fn main() {
    let (a, b) = (randn![8, 3], randn![8, 3]);
    println!("{}", a.cross::<1>(&b));
}
