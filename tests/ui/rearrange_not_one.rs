use tenshape::prelude::*;

fn main() {
    let _ = rearrange!(ones![2, 3], "1 b -> b");
}
