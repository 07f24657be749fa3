use tenshape::prelude::*;

pub fn main() {
    let _ = tensor![1, 2].clamp(0, 1);
}
