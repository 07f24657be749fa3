use tenshape::prelude::*;

pub fn main() {
    let y = cat!([ones![2, 3], ones![2, 4]], dim = 1);
    let _ = y + ones![7];
}
