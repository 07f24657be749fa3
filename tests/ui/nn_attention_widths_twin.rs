use tenshape::nn::AttentionOptions;
use tenshape::prelude::*;

pub fn main() {
    let (query, key, mask) = (zeros![2, 5, 64], zeros![2, 7, 64], zeros![5, 7]);
    let _ = query.scaled_dot_product_attention(&key, &key, Some(&mask), AttentionOptions::new()).relu();
}
