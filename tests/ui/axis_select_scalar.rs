use tenshape::prelude::*;

fn main() {
    let _ = zeros![2].sum().select::<0>(0);
}
