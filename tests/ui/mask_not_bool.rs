use tenshape::prelude::*;

fn main() {
    let _ = zeros![2].masked_fill(&ones![2], 1.0);
}
