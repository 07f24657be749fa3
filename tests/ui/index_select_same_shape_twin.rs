use tenshape::prelude::*;

pub fn main() {
    let x = tensor![[0, 1], [1, 0]];
    let _ = x.index_select::<0>(&x.flatten::<0, 1>());
}
