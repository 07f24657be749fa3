use tenshape::{fft, prelude::*};

fn main() {
    let spectrum = fft::fft(&randn![8]);
    println!("{}", fft::rfft(&spectrum));
}
