use tenshape::prelude::*;

fn main() {
    let y = view!(zeros![4, 4], -1, -1);
    let _ = y.t();
}
