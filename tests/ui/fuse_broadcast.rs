use tenshape::prelude::*;

fn main() {
    let (x, w) = (ones![2, 3], ones![2]);
    let y = fuse!((x * w + x).tanh());
    let _ = y.sum().item();
}
