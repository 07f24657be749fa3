use tenshape::prelude::*;

pub fn main() {
    let _ = tensor![1.0, 2.0].atan2(0.5);
}
