use tenshape::nn::LayerNorm;
use tenshape::prelude::*;

fn main() {
    let norm = LayerNorm::new(dim![512]);
    let _ = norm.forward(&zeros![2, 768]);
}
