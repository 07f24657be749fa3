use tenshape::prelude::*;

fn main() {
    let _ = zeros![1, 6, 8, 8].pixel_shuffle(dim![2]);
}
