use tenshape::prelude::*;

pub fn main() {
    let [a, b] = chunk!(zeros![6, 5], 2, dim = 0);
    let _ = a + b + ones![3, 5];
}
