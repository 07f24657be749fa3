use tenshape::prelude::*;

pub fn main() {
    let _ = normal!(0.0, 1.0, [2]).relu();
}
