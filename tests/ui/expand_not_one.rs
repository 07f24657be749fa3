use tenshape::prelude::*;

fn main() {
    let _ = expand!(zeros![2, 3], 4, -1);
}
