use tenshape::{fft, prelude::*};

pub fn main() {
    let spectra = fft::fft(&randn![3, 5]);
    println!("{}", fft::istft(&spectra, dim![4], dim![2], &ones![4], None));
}
