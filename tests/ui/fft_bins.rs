use tenshape::{fft, prelude::*};

fn main() {
    let signal = randn![2, 512];
    let power: Tensor<shape![2, 256]> = fft::rfft(&signal).abs();
    println!("{power}");
}
