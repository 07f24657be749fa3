use tenshape::{fft, prelude::*};

fn main() {
    let spectrum = fft::rfft(&randn![8]);
    println!("{}", fft::irfft(&spectrum, Some(8)));
}
