use tenshape::prelude::*;

fn main() {
    let (a, b) = (tensor![1], ones![2]);
    let _ = cat!([a, b, b]);
}
