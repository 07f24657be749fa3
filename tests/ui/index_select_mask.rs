use tenshape::prelude::*;

fn main() {
    let (x, mask) = (tensor![10, 20, 30], tensor![false, false, true]);
    assert_eq!(x.index_select::<0>(&mask).to_vec(), [30]);
}
