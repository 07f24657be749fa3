use tenshape::prelude::*;

fn main() {
    let mask = ones![2, 3].gt(0.0);
    let _ = mask.where_cond(&ones![2], 0.0);
}
