//! How transformer layers start and train. `tests/runtime/sequence_layers.rs` compares their results with PyTorch's.

use tenshape::{
    nn::*,
    optim::{Optimizer, Sgd},
    prelude::*,
};

use crate::assert_refused;

#[test]
fn the_layers_of_a_stack_start_alike_and_learn_apart() {
    let layer = || TransformerEncoderLayer::new(dim![4], dim![2], dim![6]);
    let mut encoder = TransformerEncoder::new(layer(), 2);
    assert_eq!(encoder.layers[0].state_dict(), encoder.layers[1].state_dict());
    (encoder.forward(&randn![2, 3, 4]) * randn![4]).sum().backward();
    Sgd::new(0.1).step(&mut encoder);
    assert_ne!(encoder.layers[0].linear1.weight, encoder.layers[1].linear1.weight);
    assert_refused("number of layers", || TransformerEncoder::new(layer(), 0));
}

#[test]
fn a_transformer_draws_each_matrix_again() {
    manual_seed(0);
    let (width, heads, hidden) = size![16, 2, 80];
    let encoder_layer = TransformerEncoderLayer::new(width, heads, hidden);
    let model: Transformer<_, _> =
        Transformer::new(encoder_layer, 1, TransformerDecoderLayer::new(width, heads, hidden), 2);
    let [first, second] = [0, 1].map(|number| &model.decoder.layers[number].linear2.weight);
    assert_ne!(first, second);
    // Xavier's bound is 0.25, and that of a linear layer 0.11.
    assert!((0.24..=0.25).contains(&first.abs().max().item()));
}

#[test]
fn dropout_acts_on_each_block_in_training_alone() {
    let (mut layer, x) = (TransformerDecoderLayer::new(dim![4], dim![2], dim![6]), randn![2, 3, 4]);
    assert_ne!(layer.forward(&x, &x), layer.forward(&x, &x));
    // If all is dropped, only the residual connections are left.
    layer = layer.norm_first().dropout(1.0);
    assert_eq!(layer.forward(&x, &x), x);
    layer.eval();
    assert_eq!(layer.forward(&x, &x), layer.clone().dropout(0.0).forward(&x, &x));
}
