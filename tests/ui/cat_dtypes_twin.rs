use tenshape::prelude::*;

pub fn main() {
    let (a, b) = (tensor![1.0], ones![2]);
    let _ = cat!([a, b, b]);
}
