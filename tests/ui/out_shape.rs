use tenshape::prelude::*;

fn main() {
    let mut out = empty![3, 2];
    ones![2, 3].add_out(&ones![3], &mut out);
}
