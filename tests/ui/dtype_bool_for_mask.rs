use tenshape::prelude::*;

fn main() {
    let (weights, from, to) = (tensor![1.0, 2.0], tensor![0, 1], tensor![0, 2]);
    let _ = weights * (from != to);
}
