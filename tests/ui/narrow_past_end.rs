use tenshape::prelude::*;

fn main() {
    let _ = narrow!(zeros![5, 4], 0, 3, 3);
}
