//! The calls of `vmap` that are running on this thread, and the op that moves their axes in and out of sight.
//!
//! Hidden axes belong to a tensor's array, below the graph. So ops are recorded as they are for one example, and a
//! transform inside `vmap` needs to know nothing of it.

use super::{Arg, Op, Sink, expect_tensors};
use crate::{
    device::{Array, Level, suspend_fast_paths},
    dyn_tensor::DynTensor,
    error::{Result, ensure},
};
use std::{
    cell::RefCell,
    mem::{self, ManuallyDrop},
};

thread_local! {
    /// It has no destructor, so it works while the thread exits.
    static ACTIVE: RefCell<ManuallyDrop<Vec<Level>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

/// The levels whose tensors this thread may use, from the outermost on.
#[inline]
pub(crate) fn active_levels() -> Vec<Level> {
    ACTIVE.with_borrow(|levels| if levels.is_empty() { Vec::new() } else { levels.to_vec() })
}

pub(super) fn check_active(levels: &[Level]) -> Result<()> {
    ensure!(
        ACTIVE.with_borrow(|active| levels.iter().all(|level| active.contains(level))),
        Vmap,
        "a tensor that vmap has batched was used outside its closure, or on another thread; return it from the \
         closure instead. Writing a batched value to a tensor makes that one batched too"
    );
    Ok(())
}

/// Adds those of `more` that `levels` lacks, in the order of their calls.
pub(crate) fn add_levels(levels: &mut Vec<Level>, more: &[Level]) {
    for level in more {
        if !levels.contains(level) {
            levels.insert(levels.iter().take_while(|own| own.id < level.id).count(), *level);
        }
    }
}

/// Sets this thread's active levels, and whether its fast paths are suspended, until it is dropped.
#[must_use]
pub(crate) struct Activation {
    outer: Vec<Level>,
    was_suspended: bool,
}

impl Activation {
    pub(crate) fn new(levels: Vec<Level>, suspends_fast_paths: bool) -> Self {
        let outer = ACTIVE.with_borrow_mut(|active| mem::replace(&mut **active, levels));
        Self { outer, was_suspended: suspend_fast_paths(suspends_fast_paths) }
    }
}

impl Drop for Activation {
    fn drop(&mut self) {
        ACTIVE.with_borrow_mut(|active| mem::swap(&mut **active, &mut self.outer));
        suspend_fast_paths(self.was_suspended);
    }
}

impl DynTensor {
    /// The values of every example, with the hidden axes in front, for a check that covers them all. It is not tracked.
    #[inline]
    pub(crate) fn all_examples(&self) -> Result<Self> {
        let array = &self.array;
        Ok(Self::untracked(if array.is_batched() { array.reveal(array.levels())? } else { array.clone() }))
    }

    /// Hides the first axis as `level`.
    #[inline]
    pub(crate) fn hide(&self, level: Level) -> Result<Self> {
        Rebatch::run(self, &[level], None, true)
    }

    /// Makes `levels` the first axes.
    pub(crate) fn reveal(&self, levels: &[Level]) -> Result<Self> {
        Rebatch::run(self, levels, None, false)
    }

    /// Merges `levels` into `axis`.
    pub(super) fn merge_examples(&self, levels: &[Level], axis: usize) -> Result<Self> {
        Rebatch::run(self, levels, Some(axis), false)
    }
}

/// Hides `levels` or reveals them. In sight they are a part of `axis`, or else the first axes.
struct Rebatch {
    levels: Vec<Level>,
    axis: Option<usize>,
    hides: bool,
}

impl Rebatch {
    #[inline(never)]
    fn run(x: &DynTensor, levels: &[Level], axis: Option<usize>, hides: bool) -> Result<DynTensor> {
        Self { levels: levels.to_vec(), axis, hides }.apply([x])
    }
}

impl Op for Rebatch {
    const IS_COMPOSED: bool = true;

    fn grad_fn_name(&self) -> &'static str {
        "VmapBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let ([x], levels) = (expect_tensors(inputs), &self.levels);
        match (self.hides, self.axis) {
            (true, None) => Ok(x.array.hide(levels)),
            (true, Some(axis)) => x.array.split_examples(levels, axis),
            (false, None) => x.array.reveal(levels),
            (false, Some(axis)) => x.array.merge_examples(levels, axis),
        }
    }

    fn backward(&self, g: DynTensor, _: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        ensure!(
            !self.levels.iter().any(|level| sink.is_inside(level)),
            Vmap,
            "a backward pass inside vmap cannot reach the whole batch; use `func::grad` on the example"
        );
        let mut active = active_levels();
        add_levels(&mut active, &self.levels);
        let _active = Activation::new(active, true);
        sink.accumulate_examples(0, Self::run(&g, &self.levels, self.axis, !self.hides)?)
    }
}
