use tenshape::prelude::*;

fn main() {
    let y = cat!([ones![2, 3], ones![2, 4]], dim = 0);
    let _ = y + ones![7];
}
