//! How far a loader has got, and how a checkpoint saves and restores that.

use super::order::Plan;
use crate::{
    Tensor,
    error::{Result, ensure},
    lock::lock,
    nn::{
        Buffer, Part,
        part::{Item, ItemMut, Walker},
    },
};
use std::sync::{Mutex, MutexGuard};
use tenshape_macros::on_demand;

/// A place in a run: the next batch is in the epoch number `epoch`, after the first `samples` of its order.
///
/// `samples` counts those of all ranks, so a run can resume with another batch size or number of ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    /// How many epochs came before.
    pub epoch: usize,
    /// How many samples of this epoch are done.
    pub samples: usize,
}

#[on_demand]
impl Position {
    pub(super) fn next_epoch(self) -> Self {
        Self { epoch: self.epoch.wrapping_add(1), samples: 0 }
    }
}

/// The settings that a position means nothing without: the data set's length, and the seed if it is shuffled.
type Ordering = (usize, Option<u64>);

/// A position as a checkpoint holds it: the epoch, the samples, the length, 1 if shuffled, and the seed.
type Words = [i64; 5];
/// No checkpoint holds this.
const NOTHING_LOADED: Words = [-1; 5];

pub(super) struct Cursor {
    state: Mutex<State>,
    /// What a walk of the loader sees. It is filled in only when a walk starts.
    buffer: Buffer<(usize,), i64>,
}

#[derive(Default)]
struct State {
    position: Position,
    /// Whether the position was set or loaded since the last batch was handed out.
    resumes: bool,
    /// The settings of the loader that saved the position, until they are checked.
    saved_with: Option<Ordering>,
    /// Whether the last walk was mutable, and so may have loaded the buffer.
    is_lent: bool,
}

#[on_demand]
impl Cursor {
    pub(super) fn new() -> Self {
        Self { state: Mutex::default(), buffer: Buffer::new(tensor_of(NOTHING_LOADED)) }
    }

    /// The state, after taking in what a checkpoint has loaded.
    fn state(&self) -> MutexGuard<'_, State> {
        let mut state = lock(&self.state);
        if std::mem::take(&mut state.is_lent)
            && let words = self.buffer.get().to_vec()
            && words != NOTHING_LOADED
            && let [epoch, samples, len, is_shuffled, seed] = words[..]
        {
            state.position = Position { epoch: epoch as usize, samples: samples as usize };
            state.saved_with = Some((len as usize, (is_shuffled != 0).then_some(seed as u64)));
            state.resumes = true;
        }
        state
    }

    pub(super) fn position(&self) -> Position {
        self.state().position
    }

    pub(super) fn resume_from(&self, position: Position) {
        *self.state() = State { position, resumes: true, ..State::default() };
    }

    pub(super) fn advance_to(&self, position: Position) {
        let mut state = self.state();
        (state.position, state.resumes) = (position, false);
    }

    /// Where a new iterator starts. An epoch that was left halfway is not taken up again, unless it is to resume.
    pub(super) fn begin(&self, plan: &Plan) -> Result<Position> {
        let mut state = self.state();
        if let Some(saved) = state.saved_with {
            let ours = (plan.len, plan.shuffle);
            ensure!(
                saved == ours,
                Value,
                "the checkpoint's position is in {}, but the loader has {}; to go on, call `set_position`",
                describe(saved),
                describe(ours)
            );
        }
        let is_abandoned = state.position.samples > 0 && !state.resumes;
        let position = if is_abandoned { state.position.next_epoch() } else { state.position };
        *state = State { position, resumes: state.resumes, ..State::default() };
        Ok(position)
    }

    pub(super) fn walk<'a>(&'a self, plan: &Plan, walker: &mut Walker<'_, Item<'a>>) {
        let state = self.state();
        let (Position { epoch, samples }, (len, seed)) =
            (state.position, state.saved_with.unwrap_or((plan.len, plan.shuffle)));
        let words = [epoch as i64, samples as i64, len as i64, seed.is_some().into(), seed.unwrap_or(0) as i64];
        self.buffer.set(tensor_of(words));
        drop(state);
        walker.within(NAME, |walker| self.buffer.walk(walker));
    }

    pub(super) fn walk_mut<'a>(&'a mut self, walker: &mut Walker<'_, ItemMut<'a>>) {
        self.state().is_lent = true;
        self.buffer.set(tensor_of(NOTHING_LOADED));
        walker.within(NAME, |walker| self.buffer.walk_mut(walker));
    }
}

const NAME: &str = "position";

#[on_demand]
fn tensor_of(words: Words) -> Tensor<(usize,), i64> {
    Tensor::from_op(crate::DynTensor::from_slice(&words, &[words.len()]))
}

#[on_demand]
fn describe((len, seed): Ordering) -> String {
    match seed {
        Some(seed) => format!("{len} samples shuffled with the seed {seed}"),
        None => format!("{len} samples in order"),
    }
}
