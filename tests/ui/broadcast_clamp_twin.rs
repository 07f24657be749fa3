use tenshape::prelude::*;

pub fn main() {
    let _ = ones![2, 3].clamp(0.0, &ones![3]);
}
