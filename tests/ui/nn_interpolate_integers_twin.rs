use tenshape::{nn::InterpolateMode::Nearest, prelude::*};

pub fn main() {
    let _ = zeros![1, 3, 8, dtype = u8].interpolate(size![16], Nearest);
}
