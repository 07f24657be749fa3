use tenshape::prelude::*;

fn main() {
    let y = unflatten!(zeros![2, 12], 1, [5, -1]);
    let _ = y + ones![4, 3];
}
