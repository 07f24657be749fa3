use tenshape::prelude::*;

fn main() {
    let _ = normal!(0.0, 1.0).relu();
}
