use tenshape::prelude::*;

fn main() {
    let _ = rearrange!(ones![6], "(h d) -> h d");
}
