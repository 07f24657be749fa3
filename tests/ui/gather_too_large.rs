use tenshape::prelude::*;

fn main() {
    let _ = zeros![2, 4].gather::<1>(&zeros![3, 1, dtype = i64]);
}
