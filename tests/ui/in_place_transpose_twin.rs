use tenshape::prelude::*;

pub fn main() {
    let mut x = zeros![2, 2];
    x.t_();
}
