use tenshape::prelude::*;

pub fn main() {
    let x = zeros![8, 4];
    let y = slice!(x[2..8]);
    let _ = y + ones![6, 4];
}
