use tenshape::prelude::*;

pub fn main() {
    let _ = zeros![1, 3, 8, 8].pixel_unshuffle(dim![2]);
}
