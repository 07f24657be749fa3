use tenshape::prelude::*;

fn main() {
    let y = zeros![2, 3].transpose::<2, 3>();
    let _ = y + ones![2];
}
