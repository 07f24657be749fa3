use tenshape::prelude::*;

pub fn main() {
    let x = tensor![1.0, 2.0];
    let _ = fuse!(x.exp() + x);
}
