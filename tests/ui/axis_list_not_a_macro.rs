use tenshape::prelude::*;

fn main() {
    let _ = zeros![2, 3].sum_dims([0, 1]);
}
