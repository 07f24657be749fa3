use tenshape::prelude::*;

pub fn main() {
    let _ = arange!(5, 1, -1);
}
