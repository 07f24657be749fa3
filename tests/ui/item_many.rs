use tenshape::prelude::*;

fn main() {
    let _ = ones![2, 3].item();
}
