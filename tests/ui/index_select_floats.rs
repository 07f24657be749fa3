use tenshape::prelude::*;

fn main() {
    let _ = zeros![5, 4].index_select::<0>(&tensor![0.0]);
}
