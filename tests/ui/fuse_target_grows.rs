use tenshape::prelude::*;

fn main() {
    let (mut w, g) = (ones![3], ones![2, 3]);
    fuse!(w -= 0.5 * g);
}
