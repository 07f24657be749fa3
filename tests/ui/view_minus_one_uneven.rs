use tenshape::prelude::*;

fn main() {
    let x = zeros![12, 23, 32];
    let y = view!(x, 5, -1);
    let _ = (&y + ones![4, 2208]).shape().0;
}
