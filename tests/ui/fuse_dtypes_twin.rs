use tenshape::prelude::*;

pub fn main() {
    let (x, w) = (ones![3], ones![3]);
    let _ = fuse!((x * w + 1.0).sum());
}
