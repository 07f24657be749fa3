use tenshape::prelude::*;

fn main() {
    let (x, w) = (ones![3], ones![3, dtype = f64]);
    let _ = fuse!((x * w + 1.0).sum());
}
