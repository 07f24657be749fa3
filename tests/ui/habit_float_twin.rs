use tenshape::prelude::*;

pub fn main() {
    let _ = arange!(3).to_dtype::<f32>();
}
