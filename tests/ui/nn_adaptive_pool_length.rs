use tenshape::prelude::*;

fn main() {
    let _ = zeros![2, 8, 4, 4].adaptive_max_pool1d(size![1]);
}
