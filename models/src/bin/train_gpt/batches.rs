//! Cuts the tokens into batches. A step's sequences depend only on its number, so they need no state in a checkpoint,
//! and are the same for any number of ranks.

use crate::{options::Options, start::Start};
use anyhow::{Result, ensure};
use networks::{
    Batch,
    gpt2::{Seq, Tokens},
};
use std::{fmt, sync::Arc};
use tenshape::data::{self, BoxError, DataLoader, Dataset, Position};
use tenshape::{distributed::World, prelude::*};

/// 2^64 over the golden ratio. Its multiples spread more evenly than random numbers do.
const GOLDEN_FRACTION: u64 = 0x9E37_79B9_7F4A_7C15;
/// A step's tokens are loaded together. This is many times what the largest models train on.
const MAX_STEP_TOKENS: usize = 1 << 28;

/// Inputs, and the tokens that follow them.
pub type Sequences = (Tokens, Tokens);

pub struct Batches<'a> {
    training: Arc<Vec<u32>>,
    validation: Arc<Vec<u32>>,
    context: usize,
    options: &'a Options,
    world: &'a World,
}

impl<'a> Batches<'a> {
    /// Holds out the end of the text, and refuses it if either part is too short.
    pub fn new(mut tokens: Vec<u32>, start: &Start, options: &'a Options, world: &'a World) -> Result<Self> {
        let (count, context, share) = (tokens.len(), start.context, options.recipe.validation_share);
        // A loss needs a token and the one after it.
        let held_out = if share > 0.0 { ((count as f64 * share) as usize).max(2).min(count) } else { 0 };
        let validation = tokens.split_off(count - held_out);
        let batch_size = options.recipe.batch_size;
        let needed = batch_size as u128 * context as u128 + 1;
        ensure!(
            tokens.len() as u128 >= needed,
            "{} is too short for one batch: it has {count} tokens, of which {held_out} are held out for validation, \
             and {batch_size} sequences of {context} need {needed}. Lower --batch-size or --context, or add text",
            options.text.display()
        );
        ensure!(
            options.recipe.sequences().saturating_mul(context) <= MAX_STEP_TOKENS,
            "a step may have at most {MAX_STEP_TOKENS} tokens: lower --accumulate"
        );
        Ok(Self { training: tokens.into(), validation: validation.into(), context, options, world })
    }

    /// This rank's share of the sequences of each step after `done`. Shares differ by at most one sequence.
    pub fn training(&self, done: usize) -> DataLoader<Sequences> {
        let (recipe, tokens, context) = (&self.options.recipe, self.training.clone(), self.context);
        let (seed, per_step) = (recipe.seed, recipe.sequences());
        let [first, end] = [0, 1].map(|next| (self.world.rank() + next) * per_step / self.world.size());
        let share = end - first;
        let sequences = data::from_fn(recipe.steps.saturating_mul(share), move |index| {
            let sequence = index / share * per_step + first + index % share;
            let fraction = seed.rotate_left(32).wrapping_add(sequence as u64).wrapping_mul(GOLDEN_FRACTION);
            let start = (u128::from(fraction) * (tokens.len() - context) as u128) >> 64;
            Ok(tokens[start as usize..][..=context].to_vec())
        });
        let mut loader = self.loader(sequences, share);
        loader.set_position(Position { epoch: 0, samples: done * share });
        loader
    }

    /// This rank's share of sequences that are evenly spaced over the held-out tokens, and do not overlap.
    pub fn validation(&self) -> DataLoader<Sequences> {
        let (tokens, rank, ranks) = (self.validation.clone(), self.world.rank(), self.world.size());
        let (targets, batch_size) = (tokens.len().saturating_sub(1), self.options.recipe.batch_size);
        let length = self.context.min(targets).max(1);
        let count = (targets / length).min(batch_size.saturating_mul(self.options.validation_batches));
        // `DataLoader::shard` would repeat sequences to give every rank a batch, and each must count once.
        let sequences = data::from_fn(count.saturating_sub(rank).div_ceil(ranks), move |index| {
            Ok(tokens[(index * ranks + rank) * (targets / count)..][..=length].to_vec())
        });
        self.loader(sequences, batch_size)
    }

    fn loader(&self, sequences: impl Dataset<Sample = Vec<u32>>, batch_size: usize) -> DataLoader<Sequences> {
        DataLoader::with_collate(sequences, Batch(batch_size), collate).workers(1).device(self.options.device)
    }
}

fn collate(sequences: Vec<Vec<u32>>, batch: Batch) -> Result<Sequences, BoxError> {
    let length = sequences[0].len() - 1;
    let shifted = |shift: usize| {
        let chosen = sequences.iter().flat_map(|sequence| &sequence[shift..][..length]);
        Tokens::from_vec(chosen.map(|&token| i64::from(token)).collect(), size![batch, Seq(length)])
    };
    Ok((shifted(0)?, shifted(1)?))
}

/// Cuts `sequences` into batches of at most `batch_size`.
pub fn cut((inputs, targets): &Sequences, batch_size: usize) -> Vec<Sequences> {
    let Batch(count) = inputs.shape().0;
    let batch = |first: usize| {
        let size = Batch(batch_size.min(count - first));
        (narrow!(inputs, 0, first, size), narrow!(targets, 0, first, size))
    };
    (0..count).step_by(batch_size).map(batch).collect()
}

impl fmt::Display for Batches<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (recipe, training, validation) = (&self.options.recipe, self.training.len(), self.validation.len());
        let counts = [recipe.steps, recipe.sequences(), self.context];
        let epochs = counts.map(|count| count as f64).iter().product::<f64>() / training as f64;
        write!(f, "{epochs:.2} passes over {training} tokens, with {validation} more for validation")
    }
}
