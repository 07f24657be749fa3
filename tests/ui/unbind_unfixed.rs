use tenshape::prelude::*;

fn main() {
    let [_x, _y] = unbind!(zeros![1 + 1, 4]);
}
