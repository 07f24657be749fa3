//! What a `bf16` training step of GPT-2 asks of a GPU. The counts are those of the whole process, so this runs alone:
//! `cargo test --workspace --features cuda --test tiny -- --ignored --test-threads=1`. `--nocapture` prints them.

use networks::Batch;
use networks::gpt2::{Config, Gpt2, Seq};
use tenshape::optim::{AdamW, Optimizer, clip_grad_norm_};
use tenshape::{Result, nn::Module, prelude::*, profiler::profile};

const GPU: Device = Device::Cuda(0);
const WIDTH: usize = 64;
/// Odd, as GPT-2's is.
const VOCAB: usize = 129;
/// The lengths are multiples of this, so that padding to whole tiles adds nothing.
const TILE: usize = 64;

struct Cost {
    launches: u64,
    /// The sum of its allocations.
    bytes: usize,
}

/// The cost of a second step on one sequence. It must not wait for the GPU.
fn step_cost(layers: usize, tiles: usize) -> Result<Cost> {
    let mut config = Config::default().with_dropout(0.0);
    (config.n_layer, config.n_head, config.n_embd, config.vocab_size) = (layers, 1, WIDTH, VOCAB);
    config.n_positions = 4 * TILE;
    let (mut model, mut optimizer) = (Gpt2::<bf16>::new(&config)?, AdamW::new(1e-3));
    model.to(GPU)?;
    let mut step = || -> Result<u64> {
        let before = cuda::activity(0)?;
        let [inputs, targets] = [(); 2].map(|()| randint!(VOCAB as i64, [Batch(1), Seq(tiles * TILE)]).to(GPU));
        model.loss(&inputs, &targets).backward();
        clip_grad_norm_(&model, 1.0);
        optimizer.step(&mut model);
        model.zero_grad();
        let after = cuda::activity(0)?;
        assert_eq!(after.synchronizations, before.synchronizations, "the step waits");
        Ok(after.launches - before.launches)
    };
    step()?;
    let (launches, ops) = profile(step);
    if (layers, tiles) == (2, 2) {
        eprintln!("{ops}");
    }
    Ok(Cost { launches: launches?, bytes: ops.rows().iter().map(|row| row.allocated).sum() })
}

#[test]
#[ignore = "needs a GPU"]
fn a_gpt2_step_never_waits_launches_little_and_keeps_its_activations_in_bf16() -> Result<()> {
    let shallow = [step_cost(1, 1)?, step_cost(1, 2)?, step_cost(1, 3)?];
    let deep = [step_cost(2, 1)?, step_cost(2, 2)?];
    let launches = deep[1].launches - shallow[1].launches;
    let per_token = |costs: &[Cost]| (costs[1].bytes - costs[0].bytes) / TILE;
    let in_layer = per_token(&deep) - per_token(&shallow);
    let outside = per_token(&shallow) - in_layer;
    eprintln!("Each layer takes {launches} launches, and the rest of the step {}.", shallow[1].launches - launches);
    eprintln!("A token allocates {in_layer} bytes in each layer, and {outside} outside them.");
    assert!(launches <= 40);

    // Even one byte for each pair of tokens would make later tokens cost `2 * TILE` bytes more.
    assert!(per_token(&shallow[1..]) < per_token(&shallow) + TILE, "a buffer grows with the square of the length");

    // Statistics and indices take less than one state. An `f32` copy of any activation would add at least two.
    let state = WIDTH * size_of::<bf16>();
    // Forward: two norms, the queries, keys and values, their mix, two projections, and the MLP before and after GELU.
    let forward = 2 + 3 + 1 + 2 + 2 * 4;
    // Backward: the inputs of the four linear layers, and those of attention.
    let backward = (3 + 4) + 3;
    assert!(in_layer < (forward + backward + 1) * state);
    // The embedding, the last norm, its gradient and two for the positions'. The logits become their own gradient.
    assert!(outside < (5 + 1) * state + VOCAB * size_of::<bf16>());
    Ok(())
}
