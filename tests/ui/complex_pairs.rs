use tenshape::prelude::*;

fn main() {
    let _ = ones![4, 3].view_as_complex();
}
