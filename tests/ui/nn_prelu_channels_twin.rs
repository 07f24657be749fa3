use tenshape::prelude::*;

pub fn main() {
    let activation = tenshape::nn::PRelu::new(dim![8]);
    println!("{}", activation.forward(&randn![2, 8, 4]));
}
