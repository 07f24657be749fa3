use tenshape::prelude::*;

fn steps<S: Dim>(x: &Tensor<shape![S]>) -> f32 {
    (slice!(x[1..]) - slice!(x[..-1])).sum().item()
}

pub fn main() {
    let _ = steps(&ones![3]);
}
