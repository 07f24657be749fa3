use tenshape::prelude::*;

fn main() {
    let _ = expand!(zeros![3], -1, 3);
}
