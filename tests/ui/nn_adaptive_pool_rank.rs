use tenshape::prelude::*;

fn main() {
    let _ = zeros![8, 4, 4].adaptive_avg_pool3d(size![1, 1, 1]);
}
