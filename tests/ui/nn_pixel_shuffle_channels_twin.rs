use tenshape::prelude::*;

pub fn main() {
    let _ = zeros![1, 12, 8, 8].pixel_shuffle(dim![2]);
}
