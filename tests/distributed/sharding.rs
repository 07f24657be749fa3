//! Sharding the optimiser's state changes no bit, of the weights or of a checkpoint.

use crate::training::{Model, assert_same_on_all_ranks};
use crate::{assert_fails_with, shared_folder, start};
use std::fs;
use tenshape::distributed::{DataParallel, ReduceOp, World};
use tenshape::nn::Module;
use tenshape::optim::{self, AdamW, Optimizer};
use tenshape::{Generator, Result, prelude::*};

fn wrap<T: Float>(world: &World, model: &mut Model<T>, shards: bool, adamw: AdamW) -> Result<DataParallel<AdamW>> {
    if shards { DataParallel::sharded(world, model, adamw) } else { DataParallel::new(world, model, adamw) }
}

fn train_until<T: Float>(steps: usize, world: &World, model: &mut Model<T>, optimizer: &mut dyn Optimizer) {
    while optimizer.steps() < steps {
        model.zero_grad();
        model.loss(world.rank(), optimizer.steps(), 0.25).backward();
        optimizer.step(model);
    }
}

fn sharding_changes_no_bit<T: Float>() -> Result<()> {
    let (world, device) = start()?;
    let (folder, _guard) = shared_folder(&world)?;
    let mut finished = Vec::new();
    for shards in [false, true] {
        Generator::new(7).make_current();
        let mut model = Model::<T>::new(world.rank(), device)?;
        let mut optimizer = wrap(&world, &mut model, shards, AdamW::new(0.05))?;
        train_until(2, &world, &mut model, &mut optimizer);
        optimizer.save_checkpoint(folder.join(shards.to_string()), &model)?;
        // Any rank would write the same.
        optim::save_checkpoint(folder.join(world.rank().to_string()), &model, &optimizer)?;
        train_until(4, &world, &mut model, &mut optimizer);
        assert_same_on_all_ranks(&world, &model);
        finished.push(model.state_dict());

        let held = optimizer.inner().state_dict().contains_key("state.embedding.weight.exp_avg");
        let holders = world.all_reduce(&tensor![i64::from(held)], ReduceOp::Sum)?.item();
        assert_eq!(holders, if shards { 1 } else { world.size() as i64 });
    }
    let [plain, sharded, own] =
        ["false", "true", &world.rank().to_string()].map(|name| fs::read(folder.join(name)).unwrap());
    assert!(plain == sharded && plain == own && finished[0] == finished[1]);

    for loads_first in [false, true] {
        let (mut model, mut adamw, file) = (Model::<T>::new(9, device)?, AdamW::new(1.0), folder.join("true"));
        if loads_first {
            optim::load_checkpoint(&file, &mut model, &mut adamw)?;
        }
        let mut optimizer = wrap(&world, &mut model, true, adamw)?;
        if !loads_first {
            optim::load_checkpoint(&file, &mut model, &mut optimizer)?;
        }
        train_until(4, &world, &mut model, &mut optimizer);
        assert!(model.state_dict() == finished[0]);
    }
    world.barrier()
}

#[test]
fn a_sharded_run_and_its_resumption_give_the_bits_of_an_unsharded_one() -> Result<()> {
    sharding_changes_no_bit::<f32>()
}

#[test]
fn so_do_master_weights() -> Result<()> {
    sharding_changes_no_bit::<bf16>()
}

#[test]
fn a_rank_that_owns_nothing_still_counts_steps_and_learns_of_a_failed_save() -> Result<()> {
    let (world, device) = start()?;
    let mut weight = ones![2, device = device, requires_grad = true];
    let mut optimizer = DataParallel::sharded(&world, &mut weight, AdamW::new(0.5).weight_decay(0.0).eps(0.0))?;
    weight.sum().backward();
    optimizer.step(&mut weight);
    approx::assert_abs_diff_eq!(weight.to_vec()[..], [0.5; 2], epsilon = 1e-6);
    assert_eq!(optimizer.steps(), 1);
    let (folder, _guard) = shared_folder(&world)?;
    assert_fails_with(optimizer.save_checkpoint(folder.join("missing/run"), &weight), &["missing/run"]);
    Ok(())
}
