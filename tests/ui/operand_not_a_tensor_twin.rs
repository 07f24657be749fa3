use tenshape::prelude::*;

pub fn main() {
    let _ = ones![2] + tensor![1.0, 2.0];
}
