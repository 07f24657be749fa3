use tenshape::prelude::*;

pub fn main() {
    let (x, w) = (ones![2, 3], ones![5, 3]);
    let y = x.matmul(&w.t());
    let _ = y + ones![5];
}
