use tenshape::prelude::*;

fn main() {
    let _ = tensor![1, 2].atan2(0.5);
}
