use tenshape::prelude::*;

pub fn main() {
    let _ = zeros![1, 2, 3].affine_grid(size![1, 3, 8, 8], false);
}
