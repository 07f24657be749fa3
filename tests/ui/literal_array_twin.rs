use tenshape::prelude::*;

pub fn main() {
    let array = [1.0_f32, 2.0];
    assert_eq!(Tensor::from(array).to_vec(), array);
}
