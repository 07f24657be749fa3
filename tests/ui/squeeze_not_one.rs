use tenshape::prelude::*;

fn main() {
    let y = zeros![2, 1].squeeze::<0>();
    let _ = y + ones![2];
}
