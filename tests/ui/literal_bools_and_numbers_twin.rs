use tenshape::prelude::*;

pub fn main() {
    let _ = tensor![true, false];
}
