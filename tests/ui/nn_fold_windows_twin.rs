use tenshape::nn::Window;
use tenshape::prelude::*;

pub fn main() {
    let _ = zeros![2, 12, 6].fold2d(size![4, 6], Window::<2, 2>).relu();
}
