use tenshape::prelude::*;

pub fn main() {
    let y = view!(zeros![4, 4], 2, -1);
    let _ = y.t();
}
