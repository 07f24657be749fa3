use tenshape::{fft, prelude::*};

fn main() {
    let spectra = fft::rfft_using(&randn![3, 8], None, axes![2], fft::Norm::Ortho);
    println!("{}", spectra.abs());
}
