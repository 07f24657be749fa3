use tenshape::prelude::*;

pub fn main() {
    let _ = zeros![2, 4].scatter::<1>(&zeros![2, 2, dtype = i64], &ones![2, 2]);
}
