use tenshape::prelude::*;

pub fn main() {
    let _ = zeros![2, 3].sum_dims(axes![0, 1]);
}
