use tenshape::prelude::*;

fn main() {
    let (x, w) = (ones![2, 3], ones![3, 4]);
    let y = fuse!(x.matmul(&w).tanh() + 1.0);
    let _ = y.sum().item();
}
