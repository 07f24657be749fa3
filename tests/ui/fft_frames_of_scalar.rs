use tenshape::{fft, prelude::*};

fn main() {
    let signal = randn![];
    println!("{}", fft::stft(&signal, dim![4], dim![2], &ones![4]));
}
