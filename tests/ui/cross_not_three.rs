use tenshape::prelude::*;

fn main() {
    let (a, b) = (randn![8, 2], randn![8, 2]);
    println!("{}", a.cross::<1>(&b));
}
