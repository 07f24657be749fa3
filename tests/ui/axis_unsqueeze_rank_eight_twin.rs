use tenshape::prelude::*;

pub fn main() {
    let _ = zeros![2, 1, 2, 1, 2, 1, 2].unsqueeze::<0>();
}
