//! One rank's part in `distributed.py`, which starts this under `mpirun`. `torch_ranks.py` is PyTorch's side.

use crate::steps::{LEARNING_RATE, gpt, set_weights, step};
use contestants::Case;
use std::time::Instant;
use tenshape::distributed::{DataParallel, World};
use tenshape::{Result, nn::Module, optim::AdamW};

/// Rank 0 prints the bytes of the gradients, its first two losses, and then the seconds of each of `steps` more steps.
pub fn time_steps(case: &Case, steps: usize, shards: bool) -> Result<()> {
    let world = World::init()?;
    let (mut model, [inputs, targets]) = gpt::<f32>(case, world.rank())?;
    set_weights(&mut model)?;
    let wrap = if shards { DataParallel::sharded } else { DataParallel::new };
    let mut optimizer = wrap(&world, &mut model, AdamW::new(LEARNING_RATE))?;
    let mut figures = vec![(model.num_parameters() * size_of::<f32>()) as f64];
    for number in 0..steps + 2 {
        world.barrier()?;
        let began = Instant::now();
        let loss = step(&mut model, &mut optimizer, |model| model.loss(&inputs, &targets)).item();
        world.barrier()?;
        figures.push(if number < 2 { loss.into() } else { began.elapsed().as_secs_f64() });
    }
    if world.rank() == 0 {
        println!("{figures:?}");
    }
    Ok(())
}
