use tenshape::prelude::*;

pub fn main() {
    let x = zeros![2, 3];
    let _ = x.size()[0];
}
