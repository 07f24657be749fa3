use tenshape::prelude::*;

pub fn main() {
    let _ = zeros![2, 4].gather::<1>(&zeros![2, 1, dtype = i64]);
}
