use tenshape::{nn::GridSampleMode::Bilinear, prelude::*};

fn main() {
    let _ = zeros![1, 3, 8, 8].grid_sample(&zeros![1, 2, 8, 8], Bilinear);
}
