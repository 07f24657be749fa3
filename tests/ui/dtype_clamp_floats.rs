use tenshape::prelude::*;

fn main() {
    let _ = tensor![1, 2].clamp(0.0, 1.0);
}
