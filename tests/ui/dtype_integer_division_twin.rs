use tenshape::prelude::*;

pub fn main() {
    let _ = tensor![7, 8].div_floor(2);
}
