use tenshape::prelude::*;

fn main() {
    let z = ones![2, dtype = Complex<f32>];
    let _ = z.max();
}
