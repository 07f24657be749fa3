use tenshape::{fft, prelude::*};

pub fn main() {
    let signal = randn![16];
    println!("{}", fft::stft(&signal, dim![4], dim![2], &ones![4]));
}
