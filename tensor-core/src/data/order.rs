//! Which samples each batch of each rank holds, and which random numbers they draw.
//!
//! An epoch is one order of all the samples, which is cut into *steps* of one batch for each rank. Seeded streams are
//! part of the API, so no result of this file may change.

use super::Position;
use crate::{
    Generator,
    error::{Result, ensure, try_with_capacity},
    scalar::philox,
};
use std::ops::Range;
use tenshape_macros::on_demand;

/// The settings that decide the batches.
#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    pub(super) len: usize,
    pub(super) batch_size: usize,
    /// Whether the batch's type allows no other size.
    pub(super) is_size_fixed: bool,
    pub(super) drops_last: bool,
    /// The seed, if the samples are shuffled.
    pub(super) shuffle: Option<u64>,
    pub(super) rank: usize,
    pub(super) ranks: usize,
}

#[on_demand]
impl Plan {
    fn step_size(&self) -> usize {
        self.batch_size.saturating_mul(self.ranks)
    }

    /// How many steps an epoch has after `done` samples.
    pub(super) fn steps_after(&self, done: usize) -> usize {
        let left = self.len.saturating_sub(done);
        if self.drops_last { left / self.step_size() } else { left.div_ceil(self.step_size()) }
    }
}

/// The rest of one epoch.
pub(super) struct Epoch {
    plan: Plan,
    start: Position,
    /// `None` if the samples keep their order.
    order: Option<Vec<usize>>,
}

/// What a stream of random numbers is for.
enum Stream {
    Order,
    Sample,
    Batch,
}

#[on_demand]
impl Epoch {
    pub(super) fn new(plan: Plan, start: Position) -> Result<Self> {
        let (Plan { len, batch_size, .. }, done) = (plan, start.samples);
        ensure!(done <= len, Value, "the position is after {done} samples, but the data set has {len}");
        ensure!(
            !plan.is_size_fixed || plan.drops_last || (len - done).is_multiple_of(plan.step_size()),
            Shape,
            "the batch size is fixed at {batch_size}, but {} samples do not divide into steps of {}; call `drop_last`, \
             or name the size, as in `Batch({batch_size})`",
            len - done,
            plan.step_size()
        );
        let mut epoch = Self { plan, start, order: None };
        if plan.shuffle.is_some() {
            epoch.order = Some(permutation(len, epoch.seed_of(Stream::Order, 0))?);
        }
        Ok(epoch)
    }

    pub(super) fn steps(&self) -> usize {
        self.plan.steps_after(self.start.samples)
    }

    /// The position once `steps` steps are done.
    pub(super) fn position_after(&self, steps: usize) -> Position {
        match steps < self.steps() {
            true => Position { samples: self.start.samples + steps * self.plan.step_size(), ..self.start },
            false => self.start.next_epoch(),
        }
    }

    /// This rank's places in the order. A short last step is shared evenly, and runs past the end only as far as
    /// gives every rank a sample.
    fn places(&self, step: usize) -> Range<usize> {
        let Plan { len, rank, ranks, .. } = self.plan;
        let first = self.start.samples + step * self.plan.step_size();
        let count = (len - first).min(self.plan.step_size()).max(ranks);
        let start = first + rank * (count / ranks) + rank.min(count % ranks);
        start..start + count / ranks + usize::from(rank < count % ranks)
    }

    /// The samples of this rank's batch.
    pub(super) fn indices(&self, step: usize) -> Vec<usize> {
        let places = self.places(step).map(|place| place % self.plan.len);
        places.map(|place| self.order.as_ref().map_or(place, |order| order[place])).collect()
    }

    pub(super) fn sample_generator(&self, index: usize) -> Generator {
        Generator::new(self.seed_of(Stream::Sample, index))
    }

    pub(super) fn batch_generator(&self, step: usize) -> Generator {
        Generator::new(self.seed_of(Stream::Batch, self.places(step).start))
    }

    fn seed_of(&self, stream: Stream, number: usize) -> u64 {
        let derive = |seed, counter| {
            let [low, high, ..] = philox::block(seed, counter);
            philox::join(low, high)
        };
        let of_stream = derive(self.plan.shuffle.unwrap_or(0), stream as u64);
        derive(derive(of_stream, self.start.epoch as u64), number as u64)
    }
}

/// `0..len` in a random order, by Fisher and Yates's method.
#[on_demand]
pub(super) fn permutation(len: usize, seed: u64) -> Result<Vec<usize>> {
    let mut order = try_with_capacity(len)?;
    for index in 0..len {
        order.push(index);
        order.swap(index, philox::below(index as u64 + 1, philox::block(seed, index as u64)) as usize);
    }
    Ok(order)
}
