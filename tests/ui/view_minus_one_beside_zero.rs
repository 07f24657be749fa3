use tenshape::prelude::*;

fn main() {
    let _ = view!(zeros![0, 4], 0, -1);
}
