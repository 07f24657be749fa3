use tenshape::{fft, prelude::*};

pub fn main() {
    let signal = randn![2, 512];
    let power: Tensor<shape![2, 257]> = fft::rfft(&signal).abs();
    println!("{power}");
}
