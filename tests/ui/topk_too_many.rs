use tenshape::prelude::*;

fn main() {
    let (values, _) = topk!(zeros![2, 4], 5);
    let _ = values + ones![3];
}
