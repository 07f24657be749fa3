use tenshape::prelude::*;

pub fn main() {
    let _ = zeros![2].masked_fill(&ones![2].gt(0.0), 1.0);
}
