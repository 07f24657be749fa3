use tenshape::prelude::*;

const WIDTH: usize = 768;

pub fn main() {
    let _ = zeros![{ WIDTH } / 12];
}
