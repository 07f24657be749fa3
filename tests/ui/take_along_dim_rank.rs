use tenshape::prelude::*;

fn main() {
    let _ = zeros![5, 4].take_along_dim::<1>(&tensor![0, 1]) + ones![5, 2];
}
