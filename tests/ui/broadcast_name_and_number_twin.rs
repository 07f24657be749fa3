use tenshape::prelude::*;

dims!(Batch);

pub fn main() {
    let _ = ones![Batch(2), 3] - ones![1, 3];
}
