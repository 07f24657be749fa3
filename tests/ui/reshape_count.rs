use tenshape::prelude::*;

fn main() {
    let _ = reshape!(arange!(10), 3, 5);
}
