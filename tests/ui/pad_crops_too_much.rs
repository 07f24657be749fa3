use tenshape::prelude::*;

fn main() {
    let _ = constant_pad_nd!(zeros![2, 3], [-2, -2]);
}
