use tenshape::prelude::*;

fn main() {
    let x = zeros![8, 4];
    let y = slice!(x[2..10]);
    let _ = y + ones![6, 4];
}
