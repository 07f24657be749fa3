use tenshape::{fft, prelude::*};

pub fn main() {
    let spectrum = fft::rfft(&randn![8]);
    println!("{}", fft::irfft(&spectrum, dim![8]));
}
