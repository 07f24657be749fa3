use tenshape::prelude::*;

fn doubled<W: Copy>(_: W, _: dim![2 * W]) {
    println!();
}

fn main() {
    doubled(dim![1], dim![2]);
}
