use tenshape::prelude::*;

pub fn main() {
    let _ = zeros![5, 4].index_copy::<0>(&tensor![0, 1], &ones![2, 4]);
}
