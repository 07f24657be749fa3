use tenshape::nn::AttentionOptions;
use tenshape::prelude::*;

fn main() {
    let (query, key, mask) = (zeros![5, 64], zeros![7, 64], zeros![7, 5]);
    let _ = query.scaled_dot_product_attention(&key, &key, Some(&mask), AttentionOptions::new());
}
