use tenshape::prelude::*;

pub fn main() {
    let y = unflatten!(zeros![2, 12], 1, [4, -1]);
    let _ = y + ones![4, 3];
}
