//! Layers start from PyTorch's distributions, or under `skip_init` from nothing.

use tenshape::{
    Generator,
    nn::*,
    optim::{Optimizer, Sgd},
    prelude::*,
};

/// Asserts that thousands of draws look uniform within `bound` of zero.
#[track_caller]
fn assert_uniform<S: Shape>(draws: &Tensor<S>, bound: f32) {
    let extremes = [-draws.min().item(), draws.max().item()];
    assert!(extremes.iter().all(|extreme| (0.99 * bound..=bound).contains(extreme)), "{extremes:?}");
    assert!((draws.abs().mean().item() / bound - 0.5).abs() < 0.03);
    assert!(draws.requires_grad() && draws.is_leaf());
}

#[test]
fn weights_and_biases_are_uniform_in_the_fan_in() {
    manual_seed(0);
    let linear = Linear::new(dim![4], dim![2000]);
    assert_uniform(&linear.weight, 0.5);
    assert_uniform(&linear.bias.unwrap(), 0.5);
    let conv = Conv2d::<_, _, 2>::grouped(dim![8], dim![2000], 2);
    assert_eq!(conv.weight.size(), [2000, 4, 2, 2]);
    assert_uniform(&conv.weight, 0.25);
    assert_uniform(&conv.bias.unwrap(), 0.25);
    assert_eq!(Linear::new(dim![0], dim![2]).forward(&ones![3, 0]), zeros![3, 2]);
}

#[test]
fn attention_starts_from_xavier_with_no_bias() {
    manual_seed(0);
    let attention = MultiheadAttention::new(dim![64], 4_usize);
    assert_uniform(&attention.in_proj_weight, (6.0_f32 / 256.0).sqrt());
    assert_uniform(&attention.out_proj.weight, 0.125);
    assert_eq!(attention.in_proj_bias.unwrap(), zeros![192]);
    assert_eq!(attention.out_proj.bias, Some(zeros![64]));
}

#[test]
fn embeddings_are_normal_and_norms_start_as_the_identity() {
    manual_seed(0);
    let table = Embedding::<_, _>::new(dim![1000], dim![8]).padding_idx(-2).weight;
    assert!(table.mean().item().abs() < 0.05 && (table.square().mean().item() - 1.0).abs() < 0.05);
    assert_eq!(slice!(table[998]), zeros![8]);
    assert!(table.is_leaf() && table.requires_grad());

    let (layer, batch) = (LayerNorm::new(dim![2]), BatchNorm2d::new(dim![2]));
    for (one, zero) in
        [(batch.running_var(), batch.running_mean()), (layer.weight, layer.bias), (batch.weight, batch.bias)]
    {
        assert_eq!((one, zero), (Some(ones![2]), Some(zeros![2])));
    }
    assert_eq!(RMSNorm::new(dim![2]).weight, Some(ones![2]));
}

#[test]
fn skipped_weights_take_no_memory_and_no_draws_and_can_still_learn() {
    let before = Generator::current();
    // Four terabytes, if they were there.
    let huge = skip_init(|| Embedding::<_, _>::new(dim![1_000_000], dim![1_000_000]).padding_idx(0));
    assert_eq!((huge.num_parameters(), Generator::current()), (1_000_000_000_000, before));

    let mut small = skip_init(|| Linear::new(dim![2], dim![2]));
    small.forward(&tensor![1.0, 2.0]).sum().backward();
    Sgd::new(1.0).step(&mut small);
    assert_eq!(small.weight, tensor![[-1.0, -2.0], [-1.0, -2.0]]);

    assert!(std::panic::catch_unwind(|| skip_init(|| Dropout::new(2.0))).is_err());
    assert_ne!(Linear::<_, _>::new(dim![2], dim![2]).weight, zeros![2, 2]);
}
