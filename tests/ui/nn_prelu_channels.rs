use tenshape::prelude::*;

fn main() {
    let activation = tenshape::nn::PRelu::new(dim![4]);
    println!("{}", activation.forward(&randn![2, 8, 4]));
}
