use tenshape::prelude::*;

fn main() {
    let array = [1.0_f32, 2.0];
    assert_eq!(tensor!(array).to_vec(), array);
}
