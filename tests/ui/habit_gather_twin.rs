use tenshape::prelude::*;

pub fn main() {
    let x = zeros![2, 3];
    let _ = x.gather::<1>(&tensor![[0], [2]]);
}
