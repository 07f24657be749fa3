use tenshape::prelude::*;

pub fn main() {
    let (values, _) = topk!(zeros![2, 4], 3);
    let _ = values + ones![3];
}
