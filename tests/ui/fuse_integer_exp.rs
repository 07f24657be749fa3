use tenshape::prelude::*;

fn main() {
    let x = tensor![1, 2];
    let _ = fuse!(x.exp() + x);
}
