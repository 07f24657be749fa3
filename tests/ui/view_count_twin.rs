use tenshape::prelude::*;

pub fn main() {
    let x = zeros![4, 4];
    let y = view!(x, 2, 8);
    let _ = y.matmul(&ones![8, 2]);
}
