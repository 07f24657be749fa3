use tenshape::prelude::*;

pub fn main() {
    let _ = reshape!(arange!(10), 2, 5);
}
