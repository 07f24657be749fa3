use tenshape::prelude::*;

pub fn main() {
    let z = ones![2, dtype = Complex<f32>];
    let _ = z.scale(&ones![2]);
}
