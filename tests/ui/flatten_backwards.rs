use tenshape::prelude::*;

fn main() {
    let y = zeros![2, 3, 4].flatten::<2, 1>();
    let _ = y.t();
}
