use tenshape::prelude::*;

pub fn main() {
    let y = zeros![2, 3, 4].flatten::<1, 2>();
    let _ = y.t();
}
