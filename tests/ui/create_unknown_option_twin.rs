use tenshape::prelude::*;

pub fn main() {
    let _ = zeros![2, requires_grad = true];
}
