use tenshape::prelude::*;

fn main() {
    let _ = arange!(5, 1);
}
