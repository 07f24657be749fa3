//! Jobs in which the last rank ends early. `scripts/check-distributed` runs each alone, and checks how the job ends.

use std::{process, thread, time::Duration};
use tenshape::distributed::{DataParallel, World};
use tenshape::optim::{Optimizer, Sgd};
use tenshape::{Result, prelude::*};

/// Rank 0 waits in a collective, and any ranks between are busy for longer than the script waits.
fn last_rank_ends(end: fn()) -> Result<()> {
    let world = World::init()?;
    world.barrier()?;
    match world.rank() {
        0 => {}
        rank if rank == world.size() - 1 => end(),
        _ => thread::sleep(Duration::from_secs(600)),
    }
    world.barrier()
}

#[test]
#[ignore = "it fails the job"]
fn by_a_panic() -> Result<()> {
    last_rank_ends(|| panic!("the planted panic"))
}

#[test]
#[ignore = "it fails the job"]
fn by_a_signal() -> Result<()> {
    last_rank_ends(|| {
        eprintln!("the planted signal");
        process::Command::new("sh").args(["-c", "kill -KILL $PPID"]).status().unwrap();
    })
}

#[test]
#[ignore = "it fails the job"]
fn by_running_out_of_batches() -> Result<()> {
    let (world, mut weight) = (World::init()?, ones![2, requires_grad = true]);
    let mut optimizer = DataParallel::new(&world, &mut weight, Sgd::new(0.1))?;
    for _ in 0..if world.rank() == world.size() - 1 { 2 } else { 3 } {
        weight.sum().backward();
        optimizer.step(&mut weight);
    }
    Ok(())
}
