use tenshape::nn::Window;
use tenshape::prelude::*;

fn main() {
    let _ = zeros![2, 12, 5].fold2d(size![4, 6], Window::<2, 2>).relu();
}
