use tenshape::prelude::*;

fn main() {
    let x = ones![4].into_dyn();
    let _ = view!(x, 2, 2).t() + 1.0;
}
