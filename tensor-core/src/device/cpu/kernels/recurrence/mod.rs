//! A recurrent layer's loop over time, in `f32`.
//!
//! The hidden weight is packed once for all the steps. Each step is a product with it, and then one pass that computes
//! all the gates. Threads take either whole sequences, or a share of the hidden units of every step.

mod backward;
mod cells;
mod few_rows;
mod forward;
mod weight;

pub(crate) use {backward::gradients, forward::run};

use super::transfer::Tile;
use crate::{
    device::{Array, Recurrence, cpu::runtime::threads},
    dtype::DType,
};
use std::ops::Range;
use tenshape_macros::on_demand;
use weight::PackedWeight;

/// A thread's share of one step.
struct Share {
    step: usize,
    sequences: Range<usize>,
    /// Of hidden units, as the [`PackedWeight`] cuts them.
    blocks: Range<usize>,
}

#[on_demand]
impl Share {
    /// Those of its sequences that are among the `rows` of some step.
    fn sequences_in(&self, rows: &Range<usize>) -> Range<usize> {
        self.sequences.start.min(rows.len())..self.sequences.end.min(rows.len())
    }
}

/// Calls `work` on shares that cover each of `steps`. A sequence's step starts after all shares of the one before.
#[on_demand]
fn for_each_share(recurrence: &Recurrence, steps: usize, weight: &PackedWeight, work: &(dyn Fn(Share) + Sync)) {
    /// So many sequences repay reading all of a weight, however large. More would crowd it out of the cache.
    const GROUP: usize = 48;
    /// A weight of so many elements stays in L2, where even one sequence repays reading it.
    const SMALL_WEIGHT: usize = 1 << 16;

    let (batch, blocks, thread_count) = (recurrence.batch(), weight.blocks(), threads::get_num_threads());
    let cost = |rows: usize| weight.numel().saturating_mul(rows + 4) / 16;
    let most = if weight.numel() <= SMALL_WEIGHT { batch } else { batch / GROUP };
    let per_thread = batch.div_ceil(GROUP * thread_count).min(most / thread_count);
    let groups = if per_thread > 0 { per_thread * thread_count } else { most };
    if groups >= thread_count.min(blocks) {
        threads::split(groups, cost(batch / groups).saturating_mul(steps), &|numbers| {
            for number in numbers {
                let sequences = boundary(recurrence, number, groups)..boundary(recurrence, number + 1, groups);
                (0..steps).for_each(|step| work(Share { step, sequences: sequences.clone(), blocks: 0..blocks }));
            }
        });
    } else {
        for step in 0..steps {
            threads::split(blocks, cost(batch) / blocks, &|blocks| work(Share { step, sequences: 0..batch, blocks }));
        }
    }
}

/// The first sequence of a `group`, among `groups` that have about as many rows each.
#[on_demand]
fn boundary(recurrence: &Recurrence, group: usize, groups: usize) -> usize {
    let wanted = recurrence.starts[recurrence.steps()] * group / groups;
    let (mut sequence, mut rows, mut length) = (0, 0, recurrence.steps());
    while rows < wanted {
        while recurrence.starts[length] - recurrence.starts[length - 1] <= sequence {
            length -= 1;
        }
        rows += length;
        sequence += 1;
    }
    sequence
}

/// A contiguous matrix of `f32`.
#[on_demand]
fn matrix(array: &Array) -> Tile {
    assert!(array.dtype() == DType::F32 && array.layout().is_contiguous());
    Tile::contiguous(array.start(), DType::F32, array.sizes()[1])
}

#[inline(always)]
fn element(matrix: Tile, row: usize, column: usize) -> *mut f32 {
    matrix.start.cast::<f32>().wrapping_add(row * matrix.strides[0] as usize + column)
}
