use tenshape::prelude::*;

const WIDTH: usize = 768;

fn main() {
    let _ = zeros![{ WIDTH } / 7];
}
