use tenshape::prelude::*;

pub fn main() {
    let _ = view!(zeros![0, 4], 2, -1);
}
