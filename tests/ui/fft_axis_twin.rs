use tenshape::{fft, prelude::*};

pub fn main() {
    let spectra = fft::rfft_using(&randn![3, 8], None, axes![1], fft::Norm::Ortho);
    println!("{}", spectra.abs());
}
