use tenshape::{nn::InterpolateMode::Nearest, prelude::*};

fn main() {
    let _ = zeros![1, 3, 8, 8].interpolate(size![16], Nearest);
}
