use tenshape::prelude::*;

fn main() {
    let _ = zeros![1, 3, 8, 7].pixel_unshuffle(dim![2]);
}
