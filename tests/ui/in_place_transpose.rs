use tenshape::prelude::*;

fn main() {
    let mut x = zeros![2, 3];
    x.t_();
}
