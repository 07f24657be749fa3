use tenshape::{nn::GridSampleMode::Bilinear, prelude::*};

pub fn main() {
    let _ = zeros![1, 3, 8, 8].grid_sample(&zeros![1, 8, 8, 2], Bilinear);
}
