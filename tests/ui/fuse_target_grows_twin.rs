use tenshape::prelude::*;

pub fn main() {
    let (mut w, g) = (ones![2, 3], ones![2, 3]);
    fuse!(w -= 0.5 * g);
}
