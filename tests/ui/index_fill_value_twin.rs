use tenshape::prelude::*;

pub fn main() {
    let _ = zeros![5, 4].index_fill::<0>(&tensor![0, 1], 1.0);
}
