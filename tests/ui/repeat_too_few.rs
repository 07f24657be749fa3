use tenshape::prelude::*;

fn main() {
    let y = repeat!(zeros![2, 3], 2);
    let _ = y + ones![4, 3];
}
