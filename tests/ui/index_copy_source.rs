use tenshape::prelude::*;

fn main() {
    let _ = zeros![5, 4].index_copy::<0>(&tensor![0, 1], &ones![3, 4]);
}
