use tenshape::prelude::*;

pub fn main() {
    let x = zeros![5, 4];
    let _ = x.index_select::<0>(&tensor![0, 1]) + ones![2, 4];
}
