use tenshape::prelude::*;

pub fn main() {
    let _ = rearrange!(ones![1, 3], "1 b -> b");
}
