//! Rank 0 does one thing and the others another. Each gets an error that names them, and the world still works.

use crate::{assert_fails_with, start};
use std::fmt::Debug;
use tenshape::autograd::Function;
use tenshape::distributed::{DataParallel, ReduceOp::Sum, World};
use tenshape::nn::{Linear, Module};
use tenshape::optim::{AdamW, Optimizer};
use tenshape::{Error, ErrorKind, Result, catch, prelude::*};

#[track_caller]
fn assert_disagree(world: &World, outcome: Result<impl Debug>, first: &str, rest: &str) {
    let others = if world.size() == 2 { "rank 1".into() } else { format!("ranks 1-{}", world.size() - 1) };
    assert_fails_with(outcome, &["the ranks disagree", &format!("rank 0: {first}"), &format!("{others}: {rest}")]);
    world.barrier().unwrap();
}

#[test]
#[ignore = "needs several ranks"]
fn on_a_collective() -> Result<()> {
    let (world, device) = start()?;
    let is_first = world.rank() == 0;
    let x = DynTensor::ones(&[2, 3], DType::F32, device)?;
    let or_on_first = |other: DynTensor| if is_first { other } else { x.clone() };

    let transposed = world.all_reduce_dyn(&or_on_first(x.t()?), Sum);
    assert_eq!(transposed.as_ref().unwrap_err().kind(), ErrorKind::Distributed);
    assert_disagree(&world, transposed, "all_reduce of f32 [3, 2]", "all_reduce of f32 [2, 3]");
    let integers = world.all_gather_dyn(&or_on_first(x.to_dtype(DType::I32)?));
    assert_disagree(&world, integers, "all_gather of i32", "all_gather of f32");
    let out_of_order = if is_first { world.barrier() } else { world.broadcast_dyn(&x, 0).map(drop) };
    assert_disagree(&world, out_of_order, "barrier", "broadcast of f32 [2, 3]");
    let bad_root = world.broadcast(&ones![1], if is_first { 99 } else { 0 });
    assert_disagree(&world, bad_root, "broadcast of f32 [1] from rank 99, which failed (the root is 99", "broadcast");
    Ok(())
}

#[test]
#[ignore = "needs several ranks"]
fn on_a_model_or_its_optimiser() -> Result<()> {
    let world = World::init()?;
    let (is_first, layer) = (world.rank() == 0, |inputs: usize| Linear::<_, _>::new(inputs, dim![1]));
    let wrap = |model: &mut dyn tenshape::nn::Part, adamw| DataParallel::new(&world, model, adamw);

    let wider = wrap(&mut layer(if is_first { 4 } else { 3 }), AdamW::new(0.1));
    assert_disagree(&world, wider, "\"weight\" is f32 [1, 4]", "\"weight\" is f32 [1, 3]");
    let deeper = wrap(&mut (layer(3), is_first.then(|| layer(3))), AdamW::new(0.1));
    assert_disagree(&world, deeper, "\"1.weight\" is f32 [1, 3]", "");
    let decayed = wrap(&mut layer(3), AdamW::new(0.1).weight_decay(if is_first { 0.5 } else { 0.0 }));
    assert_disagree(&world, decayed, "\"adamw.weight_decay\" is 0.5", "\"adamw.weight_decay\" is 0");
    Ok(())
}

#[test]
#[ignore = "needs several ranks"]
fn in_the_training_loop() -> Result<()> {
    let (world, device) = start()?;
    let (is_first, mut weight) = (world.rank() == 0, ones![2, device = device, requires_grad = true]);
    let mut optimizer = DataParallel::sharded(&world, &mut weight, AdamW::new(0.1))?;

    let one_more_batch = if is_first { weight.sum().as_dyn().backward() } else { world.barrier() };
    assert_disagree(&world, one_more_batch, "a backward pass", "barrier");
    let saved_alone = if is_first { catch(|| drop(optimizer.state_dict())) } else { world.barrier() };
    assert_disagree(&world, saved_alone, "gathering a sharded optimiser's state", "barrier");

    weight.sum().backward();
    optimizer.set_learning_rate(if is_first { 0.2 } else { 0.1 });
    let stepped = catch(|| optimizer.step(&mut weight));
    assert_disagree(&world, stepped, "a learning rate of 0.2", "a learning rate of 0.1");
    assert_eq!(weight.to_vec(), [1.0; 2]);
    Ok(())
}

/// The identity, whose backward pass fails if this holds true.
struct Fails(bool);

impl<S: Shape> Function<Tensor<S>> for Fails {
    type Outputs = Tensor<S>;

    fn forward(&mut self, x: &Tensor<S>) -> Result<Tensor<S>> {
        Ok(x.clone())
    }

    fn backward(&self, _: &Tensor<S>, _: &Tensor<S>, gradient: Tensor<S>) -> Result<Tensor<S>> {
        if self.0 { Err(Error::new(ErrorKind::Value, "planted")) } else { Ok(gradient) }
    }
}

/// Rank 0 never finishes its pass, so the buckets before the one that fails have travelled during it.
#[test]
#[ignore = "needs several ranks"]
fn a_backward_pass_that_fails_late_has_sent_its_first_buckets_and_changes_no_gradient() -> Result<()> {
    let (world, device) = start()?;
    // Each fills a bucket. They are used out of their order, which the plan must follow.
    let mut weights = [(); 4].map(|()| ones![200_000, device = device, requires_grad = true]);
    let _optimizer = DataParallel::new(&world, &mut weights, AdamW::new(0.1))?;
    let loss =
        |fails| Ok::<_, Error>((Fails(fails).apply(&weights[3])? + &weights[0] + &weights[2] + &weights[1]).sum());

    let outcome = loss(world.rank() == 0)?.as_dyn().backward();
    if world.rank() == 0 {
        assert_fails_with(outcome, &["planted"]);
    } else {
        assert_fails_with(outcome, &["rank 0: averaging the gradients of bucket 4 of 4, which failed"]);
    }
    assert!(weights.parameters().iter().all(|weight| weight.grad().is_none()));
    loss(false)?.backward();
    weights
        .iter()
        .for_each(|weight| approx::assert_abs_diff_eq!(weight.grad().unwrap(), ones_like!(weight), epsilon = 1e-6));
    Ok(())
}
