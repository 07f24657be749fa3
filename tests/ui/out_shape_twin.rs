use tenshape::prelude::*;

pub fn main() {
    let mut out = empty![2, 3];
    ones![2, 3].add_out(&ones![3], &mut out);
}
