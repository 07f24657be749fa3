use tenshape::prelude::*;

fn main() {
    let _ = rearrange!(ones![2, 3, 4], "a b -> b a");
}
