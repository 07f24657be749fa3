use tenshape::prelude::*;

pub fn main() {
    let [_x, _y] = unbind!(zeros![2, 4]);
}
