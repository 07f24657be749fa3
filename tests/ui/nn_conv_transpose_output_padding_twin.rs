use tenshape::nn::TransposedWindow;
use tenshape::prelude::*;

pub fn main() {
    let _ = zeros![1, 5].conv_transpose1d(&zeros![1, 1, 3], None, TransposedWindow::<3, 2, 1, 1>);
}
