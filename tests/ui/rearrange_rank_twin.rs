use tenshape::prelude::*;

pub fn main() {
    let _ = rearrange!(ones![2, 3], "a b -> b a");
}
