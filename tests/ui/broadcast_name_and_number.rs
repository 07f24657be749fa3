use tenshape::prelude::*;

dims!(Batch);

fn main() {
    let _ = ones![Batch(2), 3] - ones![2, 3];
}
