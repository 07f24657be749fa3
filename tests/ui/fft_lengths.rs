use tenshape::{fft, prelude::*};

fn main() {
    let image = randn![3, 8, 8];
    println!("{}", fft::fftn_using(&image, size![16], axes![1, 2], fft::Norm::Ortho));
}
