use tenshape::nn::LayerNorm;
use tenshape::prelude::*;

pub fn main() {
    let norm = LayerNorm::new(dim![768]);
    let _ = norm.forward(&zeros![2, 768]);
}
