use tenshape::prelude::*;

fn main() {
    let (x, w) = (ones![2, 3], ones![5, 3]);
    let y = x.matmul(&w);
    let _ = y + ones![5];
}
