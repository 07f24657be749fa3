use tenshape::{nn::InterpolateMode::Nearest, prelude::*};

fn main() {
    let _ = zeros![1, 3, 8].interpolate(2.0_f64, Nearest);
}
