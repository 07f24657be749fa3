use tenshape::prelude::*;

fn doubled<W: Dim>(_: W, _: dim![2 * W]) {
    println!();
}

pub fn main() {
    doubled(dim![1], dim![2]);
}
