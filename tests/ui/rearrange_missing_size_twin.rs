use tenshape::prelude::*;

pub fn main() {
    let _ = rearrange!(ones![6], "(h d) -> h d", h = 2);
}
