use tenshape::{nn::InterpolateMode::Nearest, prelude::*};

pub fn main() {
    let _ = zeros![1, 3, 8].interpolate(tenshape::nn::ScaleFactor(2.0), Nearest);
}
