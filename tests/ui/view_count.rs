use tenshape::prelude::*;

fn main() {
    let x = zeros![4, 4];
    let y = view!(x, 5, 3);
    let _ = y.matmul(&ones![8, 2]);
}
