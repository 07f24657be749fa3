use tenshape::prelude::*;

pub fn main() {
    let y = zeros![2, 3].transpose::<0, 1>();
    let _ = y + ones![2];
}
