use tenshape::prelude::*;

pub fn main() {
    let y = repeat!(zeros![2, 3], 2, 1);
    let _ = y + ones![4, 3];
}
