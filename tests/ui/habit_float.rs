use tenshape::prelude::*;

fn main() {
    let _ = arange!(3).float();
}
