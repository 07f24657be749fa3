use tenshape::prelude::*;

fn main() {
    let (sorted, values) = (zeros![2, 5], zeros![3, 4]);
    println!("{}", sorted.searchsorted(&values, false));
}
