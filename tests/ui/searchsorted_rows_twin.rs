use tenshape::prelude::*;

pub fn main() {
    let (sorted, values) = (zeros![2, 5], zeros![2, 4]);
    println!("{}", sorted.searchsorted(&values, false));
}
