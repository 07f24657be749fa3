//! Collectives and data-parallel training. Alone, this tests a world of one.
//!
//! `scripts/check-distributed` runs it under `mpirun`, one test at a time, along with the tests that are ignored here.
//! With `TEST_DEVICE=cuda` the tensors are on each rank's GPU, and even a world of one calls NCCL.

mod api;
mod collectives;
mod disagreements;
mod endings;
mod launchers;
mod sharding;
mod training;

use std::{env, fmt::Debug, path::PathBuf};
use tenshape::{Result, distributed::World, prelude::*};

/// The world, and the device under test.
fn start() -> Result<(World, Device)> {
    let world = World::init()?;
    if env::var("TEST_DEVICE").as_deref() != Ok("cuda") {
        return Ok((world, Device::Cpu));
    }
    #[cfg(feature = "cuda")]
    tenshape::distributed::use_nccl_even_alone();
    world.local_gpu().map(|device| (world, device))
}

#[track_caller]
fn assert_fails_with(outcome: Result<impl Debug>, words: &[&str]) {
    let message = outcome.unwrap_err().to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}

/// A folder that every rank sees, and its guard on rank 0.
fn shared_folder(world: &World) -> Result<(PathBuf, Option<tempfile::TempDir>)> {
    let guard = (world.rank() == 0).then(|| tempfile::tempdir().unwrap());
    let name = format!("{:1000}", guard.as_ref().map_or("", |folder| folder.path().to_str().unwrap()));
    let name = world.broadcast(&Tensor::from_iter(name.bytes().take(1000)), 0)?.to_vec();
    Ok((String::from_utf8(name).unwrap().trim_end().into(), guard))
}
