use tenshape::{fft, prelude::*};

fn main() {
    let spectra = fft::fft(&randn![3]);
    println!("{}", fft::istft(&spectra, dim![4], dim![2], &ones![4], None));
}
