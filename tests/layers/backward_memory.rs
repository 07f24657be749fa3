//! The most memory that a backward pass holds, as the profiler counts it.

use tenshape::{
    autograd::{GradOptions, grad, grad_using},
    nn::{self, Linear, Module},
    prelude::*,
    profiler::profile,
};

type Vector = Tensor<shape![1000]>;
const VECTOR: usize = 4000;

/// In whole `unit`s, so that scalars do not count.
fn peak(unit: usize, work: impl FnOnce()) -> usize {
    profile(work).1.peak_memory(Device::Cpu) / unit
}

/// Each sine saves its input.
fn sines(x: &Vector, count: usize) -> Vector {
    (1..count).fold(x.sin(), |x, _| x.sin())
}

#[test]
fn each_saved_tensor_is_freed_as_soon_as_it_has_been_used() {
    let weights = [(); 50].map(|()| ones![1000, requires_grad = true]);
    let forward = || weights.iter().fold(ones![1000], |x, weight| &x * weight).sum();
    // Each gradient of a weight takes the place of the input that was saved for it, although the loss lives on.
    assert_eq!(peak(VECTOR, || drop(forward())), 51);
    assert_eq!(peak(VECTOR, || forward().backward()), 52);
}

#[test]
fn a_checkpoint_keeps_its_input_and_no_activation() {
    let x = ones![1000, requires_grad = true];
    let block = |x: &Vector| nn::checkpoint(&(), x, |_, x| sines(x, 10));
    let step = |forward: &dyn Fn() -> Vector| peak(VECTOR, || (forward().sum().backward(), x.zero_grad()).0);
    // All the activations, and one gradient.
    assert_eq!(step(&|| sines(&x, 160)), 161);
    // The inputs of 15 blocks, and the activations of the last.
    assert_eq!(step(&|| (1..16).fold(block(&x), |x, _| block(&x))), 15 + 11);

    // The inputs of 3 groups and of 3 blocks in the last.
    let group = |x: &Vector| nn::checkpoint(&(), x, move |_, x| (1..4).fold(block(x), |x, _| block(&x)));
    assert_eq!(step(&|| (1..4).fold(group(&x), |x, _| group(&x))), 3 + 3 + 11);
}

#[test]
fn a_checkpoint_holds_nothing_of_a_graph_that_was_dropped() {
    let x = ones![1000, requires_grad = true];
    let settled = |steps: usize| {
        let fixed_point = move |_: &(), x: &Vector| (0..steps).fold(x.detach(), |h, _| (h * x).sin().detach()) * x;
        peak(VECTOR, || (nn::checkpoint(&(), &x, fixed_point).sum().backward(), x.zero_grad()).0)
    };
    assert_eq!(settled(100), settled(2));
}

#[test]
fn after_backward_a_checkpoint_shares_no_weight() {
    let mut layer = Linear::<dim![8], dim![8]>::default();
    let loss = nn::checkpoint(&layer, &ones![2, 8], |layer, x| layer.forward(x).tanh()).sum();
    loss.backward();
    assert_eq!(peak(1, || _ = layer.weight.data_mut().mul_(0.5)), 0);
}

#[test]
fn accumulating_holds_one_more_set_of_gradients_and_adds_in_place() {
    let weights = [(); 20].map(|()| ones![1000, requires_grad = true]);
    let loss = || weights.iter().fold(zeros![], |total, weight| total + weight.dot(&weight.detach()));
    loss().backward();
    let place = weights[0].grad().unwrap().as_dyn().data_ptr();
    // The new gradients wait apart from the old until the whole pass has succeeded.
    assert_eq!(peak(VECTOR, || (0..5).for_each(|_| loss().backward())), 20);
    assert_eq!((weights[0].grad().unwrap().as_dyn().data_ptr(), weights[0].grad()), (place, Some(full!([1000], 6.0))));
}

#[test]
fn a_tied_embedding_has_one_gradient() {
    let (table, tokens) = (nn::Embedding::<dim![1000], dim![64]>::default(), tensor![3, 1, 3]);
    let tied = |head: &Tensor<shape![1000, 64]>| table.forward(&tokens).matmul(&head.t()).sin().sum().backward();
    assert_eq!(peak(64 * VECTOR, || tied(&table.weight)), 1);

    let (gradient, head) = (table.weight.grad().unwrap(), table.weight.deep_clone());
    table.zero_grad();
    tied(&head);
    assert!((gradient - table.weight.grad().unwrap() - head.grad().unwrap()).abs().max().item() < 1e-4);
}

type Hidden = Tensor<shape![2, 512, 1024]>;
const HIDDEN: usize = 4 << 20;

#[test]
fn a_product_computes_a_large_activation_again() {
    manual_seed(0);
    let (up, down) = (Linear::<dim![2], dim![1024]>::default(), Linear::<dim![1024], dim![2]>::default());
    let x = randn![2, 512, 2];
    let gradients = |hidden: &dyn Fn() -> Hidden| {
        let loss = down.forward(&hidden()).square().sum();
        let options = GradOptions::new().create_graph(true);
        let first = grad_using(loss, &down.weight, None, options).unwrap();
        let second = grad(first.square().sum(), &up.weight).unwrap();
        (first.detach(), second)
    };
    // A product saves a copy as it is.
    let copied = |hidden: Hidden| hidden * 1.0;
    let fused = || up.forward_activated(&x, nn::Activation::GeluTanh);
    let plain = || up.forward(&x).silu();
    for hidden in [&fused as &dyn Fn() -> Hidden, &plain] {
        assert_eq!(gradients(hidden), gradients(&|| copied(hidden())));
        // Three blocks hold what their activations save, and the last also its result.
        assert_eq!(peak(HIDDEN, || drop([(); 3].map(|()| down.forward(&hidden())))), 4);
    }

    let overwritten = || {
        let mut hidden = plain();
        no_grad(|| _ = hidden.data_mut().add_(1.0));
        hidden
    };
    assert_eq!(gradients(&overwritten), gradients(&|| plain() + 1.0));
    let reordered = || view!(view!(plain(), 1024, 1024).t(), 2, 512, 1024);
    let weight_gradient = |hidden: Hidden| grad(down.forward(&hidden).square().sum(), &down.weight).unwrap();
    approx::assert_relative_eq!(
        weight_gradient(reordered()),
        weight_gradient(copied(reordered())),
        max_relative = 1e-4
    );
}
