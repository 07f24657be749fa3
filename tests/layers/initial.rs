//! Layers start from PyTorch's distributions, or under `skip_init` from nothing.

use std::panic::{AssertUnwindSafe, catch_unwind};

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
    // PyTorch takes the fan-in from the weight's second size, which here counts the output channels of a group.
    let up = ConvTranspose2d::<_, _, 2>::grouped(dim![250], dim![2000], 125);
    assert_eq!(up.weight.size(), [250, 16, 2, 2]);
    assert_uniform(&up.weight, 0.125);
    assert_uniform(&up.bias.unwrap(), 0.125);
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
    assert_eq!(RmsNorm::new(dim![2]).weight, Some(ones![2]));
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

    assert!(catch_unwind(|| skip_init(|| Dropout::new(2.0))).is_err());
    assert_ne!(Linear::<_, _>::new(dim![2], dim![2]).weight, zeros![2, 2]);
}

#[test]
fn recurrent_layers_are_uniform_in_the_hidden_size() {
    manual_seed(0);
    let lstm: Lstm<_, _> = Lstm::stacked(dim![9], dim![256], 2);
    let names = lstm.named_parameters().into_iter().map(|(name, _)| name);
    let expected = "weight_ih_l0 weight_hh_l0 bias_ih_l0 bias_hh_l0 weight_ih_l1 weight_hh_l1 bias_ih_l1 bias_hh_l1";
    assert_eq!(Vec::from_iter(names).join(" "), expected);
    assert_uniform(&lstm.parameters()[0].typed::<shape![1024, 9], f32>().unwrap(), 0.0625);
}

#[test]
fn a_default_layer_is_a_new_one_of_the_sizes_in_its_type() {
    type Model = (Linear<dim![3], dim![5000]>, Conv2d<dim![2], dim![4], 3>, Gru<dim![2], dim![3]>);
    manual_seed(0);
    let new: Model = (Linear::new(dim![3], dim![5000]), Conv2d::new(dim![2], dim![4]), Gru::new(dim![2], dim![3]));
    manual_seed(0);
    assert_eq!(Model::default().state_dict(), new.state_dict());
}

#[test]
fn the_init_functions_scale_by_the_fans() {
    manual_seed(0);
    // The fans are 48 and 336.
    let mut weight = zeros![84, 12, 2, 2, requires_grad = true];
    init::xavier_uniform_(&mut weight, 2.0);
    assert_uniform(&weight, 0.25);
    init::kaiming_uniform_(&mut weight, init::Fan::In, 2.0);
    assert_uniform(&weight, 0.5);
    init::kaiming_uniform_(&mut weight, init::Fan::Out, 7_f64.sqrt());
    assert_uniform(&weight, 0.25);
    init::uniform_(&mut weight, 1.0, 2.0);
    assert!((weight.mean().item() - 1.5).abs() < 0.03);

    let assert_normal = |weight: &Tensor<_>, mean: f32, std: f32| {
        let standard = (weight - mean) / std;
        assert!(standard.mean().item().abs() < 0.08 && (standard.std().item() - 1.0).abs() < 0.05);
        assert!(standard.max().item() > 2.5);
    };
    init::xavier_normal_(&mut weight, 192_f64.sqrt());
    assert_normal(&weight, 0.0, 1.0);
    init::kaiming_normal_(&mut weight, init::Fan::In, 12_f64.sqrt());
    assert_normal(&weight, 0.0, 0.5);
    init::normal_(&mut weight, 3.0, 0.1);
    assert_normal(&weight, 3.0, 0.1);
}

#[test]
fn orthogonal_weights_may_be_wide_tall_or_empty() {
    manual_seed(0);
    for (rows, half) in [(3_usize, 4_usize), (9, 2), (30, 15), (0, 2), (2, 0)] {
        let mut weight = zeros![rows, 2, half, dtype = f64];
        init::orthogonal_(&mut weight, 2.0);
        let matrix = view!(weight, rows, 2 * half);
        let gram = if rows > 2 * half { matrix.t().matmul(&matrix) } else { matrix.matmul(&matrix.t()) };
        assert!(gram.allclose(&(eye!(rows.min(2 * half), dtype = f64) * 4.0), 0.0, 1e-13), "{gram}");
    }
}

#[test]
fn an_init_function_sets_all_of_a_part_or_none() {
    let mut layer = Linear::<_, _>::new(dim![2], dim![2]);
    let before = layer.state_dict();
    let refused = catch_unwind(AssertUnwindSafe(|| init::xavier_uniform_(&mut layer, 1.0)));
    let message = refused.unwrap_err().downcast::<String>().unwrap();
    assert!(message.starts_with("xavier_uniform_: needs a weight") && message.ends_with("(got f32 [2])"), "{message}");
    skip_init(|| init::zeros_(&mut layer));
    assert_eq!(layer.state_dict(), before);

    init::constant_(&mut layer, 0.5);
    assert_eq!(layer.forward(&ones![2]), tensor![1.5, 1.5]);
}
