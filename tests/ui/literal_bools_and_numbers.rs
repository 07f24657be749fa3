use tenshape::prelude::*;

fn main() {
    let _ = tensor![true, 0];
}
