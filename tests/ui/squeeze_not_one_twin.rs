use tenshape::prelude::*;

pub fn main() {
    let y = zeros![2, 1].squeeze::<1>();
    let _ = y + ones![2];
}
