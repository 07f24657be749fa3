use tenshape::{fft, prelude::*};

pub fn main() {
    let spectrum = fft::fft(&randn![8]);
    println!("{}", fft::fft(&spectrum));
}
