use tenshape::prelude::*;

pub fn main() {
    let _ = ones![4, 2].view_as_complex();
}
