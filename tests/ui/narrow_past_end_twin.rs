use tenshape::prelude::*;

pub fn main() {
    let _ = narrow!(zeros![5, 4], 0, 2, 3);
}
