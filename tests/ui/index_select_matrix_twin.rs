use tenshape::prelude::*;

pub fn main() {
    let y = zeros![5, 4].index_select::<0>(&tensor![0, 1]);
    let _ = y + ones![2, 4];
}
