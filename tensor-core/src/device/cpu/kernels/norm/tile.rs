//! Cuts `[samples, rows, width]` into tiles, and loops over one with a value for each of its columns.

use crate::{
    device::{
        Grouping,
        cpu::{
            kernels::{
                lanes::{inlined, keep_iterations_apart, write_each},
                staging::{Reader, Writer},
            },
            runtime::{cache::prefetch, threads},
        },
    },
    scalar::FloatLane,
};
use std::ops::Range;
use tenshape_macros::on_demand;

/// The most columns of a tile. Several values for each of them must fit in the first-level cache.
pub(super) const STRIP: usize = 512;
/// Narrower rows are taken [`REPEATS`] at a time, so that they fill vectors.
const NARROW: usize = STRIP / REPEATS;
const REPEATS: usize = 16;
/// The most elements that are staged at once.
const PIECE: usize = 4 * STRIP;

/// A value for each slot of a tile. Slot `i` belongs to column `i % columns`.
pub(super) type Slots<T> = [T; STRIP];

/// The cut depends only on the sizes, so results do not depend on the thread count.
#[derive(Clone, Copy)]
pub(super) struct Tiling {
    samples: usize,
    rows: usize,
    width: usize,
    repeats: usize,
    rows_per_chunk: usize,
    /// How many tiles each column is cut into.
    pub(super) chunks: usize,
}

#[on_demand(unoptimized)]
impl Tiling {
    pub(super) fn of(grouping: Grouping) -> Self {
        let (samples, rows, width) = (grouping.samples, grouping.runs, grouping.width());
        let repeats = if width < NARROW && rows >= 4 * REPEATS { REPEATS } else { 1 };
        // Enough tiles for the threads, enough terms in each sum to repay merging it, and few enough to be precise.
        let rows_per_chunk = (rows / repeats / 32).clamp(64, 256) * repeats;
        Self { samples, rows, width, repeats, rows_per_chunk, chunks: rows.div_ceil(rows_per_chunk) }
    }

    /// Calls `work` on ranges that cover the tiles, at `cost` simple operations for each element.
    pub(super) fn split(self, cost: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
        let elements = self.rows_per_chunk.min(self.rows) * self.width.min(STRIP);
        threads::split(self.samples * self.width.div_ceil(STRIP) * self.chunks, cost * elements, work);
    }

    /// Consecutive numbers go down the same columns.
    #[inline(always)]
    pub(super) fn tile(self, number: usize) -> Tile {
        let (strip, chunk, strips) = (number / self.chunks, number % self.chunks, self.width.div_ceil(STRIP));
        let (sample, column, row) = (strip / strips, strip % strips * STRIP, chunk * self.rows_per_chunk);
        let (rows, columns) = (self.rows_per_chunk.min(self.rows - row), STRIP.min(self.width - column));
        let start = (sample * self.rows + row) * self.width + column;
        Tile { sample, chunk, column, rows, columns, start, width: self.width, period: columns * self.repeats }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Tile {
    pub(super) sample: usize,
    pub(super) chunk: usize,
    /// The first column.
    pub(super) column: usize,
    pub(super) rows: usize,
    pub(super) columns: usize,
    start: usize,
    width: usize,
    /// The number of slots in use.
    period: usize,
}

#[on_demand(unoptimized)]
impl Tile {
    /// The first few rows, which give each slot at most `terms` elements.
    pub(super) fn top(self, terms: usize) -> Self {
        Self { rows: self.rows.min(terms * self.period / self.columns), ..self }
    }

    /// Copies the value of each column to the other slots of that column.
    #[inline(always)]
    pub(super) fn repeat<T: Copy>(self, slots: &mut Slots<T>) {
        for slot in self.columns..self.period {
            slots[slot] = slots[slot - self.columns];
        }
    }

    /// The start and the length of each contiguous piece. It is whole periods, or less than one.
    #[inline(always)]
    fn pieces(self) -> impl Iterator<Item = (usize, usize)> {
        let repeats = self.period / self.columns;
        let (most, mut row) = (if self.columns == self.width { PIECE / self.period * repeats } else { 1 }, 0);
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let (start, left) = (self.start + row * self.width, self.rows - row);
                let rows = if left >= most {
                    most
                } else if left > repeats {
                    left / repeats * repeats
                } else {
                    left
                };
                row += rows;
                (rows > 0).then_some((start, rows * self.columns))
            },
        )
    }

    /// Sums `N` series down each column. `terms` gets an element of each input, and its slot.
    ///
    /// # Safety
    /// The inputs have the sizes that were tiled.
    #[cfg_attr(not(unoptimized), inline(always))]
    #[allow(clippy::needless_range_loop, reason = "the loops index several arrays")]
    pub(super) unsafe fn sums<T: FloatLane, const INPUTS: usize, const N: usize>(
        self,
        inputs: &mut [Reader<T>; INPUTS],
        terms: impl Fn([T; INPUTS], usize) -> [T; N],
    ) -> [Slots<T>; N] {
        let mut sums = [[T::of(0.0); STRIP]; N];
        for (start, length) in self.pieces() {
            // SAFETY: the caller's promise.
            let values = unsafe { read(inputs, start, length) };
            let mut next = [std::ptr::null(); INPUTS];
            for input in 0..INPUTS {
                next[input] = inputs[input].address(start + length.max(self.width));
            }
            let piece = Piece { values, next, length, period: self.period };
            // SAFETY: the caller's promise.
            unsafe {
                let slot = piece.add::<N, 16>(&mut sums, 0, &terms);
                let slot = piece.add::<N, 4>(&mut sums, slot, &terms);
                piece.add::<N, 1>(&mut sums, slot, &terms);
            }
        }
        for sums in &mut sums {
            for slot in (self.columns..self.period).rev() {
                sums[slot - self.columns] = sums[slot - self.columns] + sums[slot];
            }
        }
        sums
    }

    /// Fills the tile of `out`. `value` gets an element of each input, and its slot.
    ///
    /// # Safety
    /// The arrays have the sizes that were tiled, and no other thread uses this tile of `out`.
    #[cfg_attr(not(unoptimized), inline(always))]
    pub(super) unsafe fn map<T: FloatLane, const INPUTS: usize>(
        self,
        inputs: &mut [Reader<T>; INPUTS],
        out: &mut Writer<T>,
        value: impl Fn([T; INPUTS], usize) -> T,
    ) {
        for (start, length) in self.pieces() {
            // SAFETY: the caller's promise, and each position is inside the piece.
            unsafe {
                let (values, slots, mut first) = (read(inputs, start, length), out.slots(start), 0);
                while first < length {
                    let count = self.period.min(length - first).min(STRIP);
                    inlined!(write_each(slots.add(first), count; |slot| value(at(values, first + slot), slot)));
                    first += self.period;
                }
                out.flush(start, length);
            }
        }
    }
}

/// A piece of each input, and where the next piece starts.
struct Piece<T, const INPUTS: usize> {
    values: [*const T; INPUTS],
    next: [*const T; INPUTS],
    length: usize,
    period: usize,
}

impl<T: FloatLane, const INPUTS: usize> Piece<T, INPUTS> {
    /// Adds the terms to `sums`, `STEP` slots at a time from `slot` on, and returns the first slot that is left. Going
    /// down the piece keeps the sums of those slots in registers.
    #[cfg_attr(not(unoptimized), inline(always))]
    #[allow(clippy::needless_range_loop, reason = "the loops must unroll completely")]
    unsafe fn add<const N: usize, const STEP: usize>(
        &self,
        sums: &mut [Slots<T>; N],
        mut slot: usize,
        terms: &impl Fn([T; INPUTS], usize) -> [T; N],
    ) -> usize {
        while slot + STEP <= self.period.min(self.length).min(STRIP) {
            let (mut totals, mut first) = ([[T::of(0.0); STEP]; N], slot);
            while first < self.length {
                for input in 0..INPUTS {
                    prefetch::<true>(self.next[input].wrapping_add(first).cast());
                }
                for lane in 0..STEP {
                    // SAFETY: a piece is whole periods or less than one, so the position is inside it.
                    let terms = (*terms)(unsafe { at(self.values, first + lane) }, slot + lane);
                    for series in 0..N {
                        totals[series][lane] = totals[series][lane] + terms[series];
                    }
                }
                first += self.period;
            }
            for series in 0..N {
                for lane in 0..STEP {
                    sums[series][slot + lane] = sums[series][slot + lane] + totals[series][lane];
                }
            }
            slot += STEP;
            keep_iterations_apart();
        }
        slot
    }
}

#[inline(always)]
unsafe fn read<T: FloatLane, const N: usize>(
    inputs: &mut [Reader<T>; N],
    start: usize,
    length: usize,
) -> [*const T; N] {
    let mut values = [std::ptr::null(); N];
    for (values, input) in values.iter_mut().zip(inputs) {
        // SAFETY: the caller's promise.
        *values = unsafe { input.read(start, length) };
    }
    values
}

#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "the loop must unroll completely")]
unsafe fn at<T: FloatLane, const N: usize>(values: [*const T; N], position: usize) -> [T; N] {
    let mut elements = [T::of(0.0); N];
    for input in 0..N {
        // SAFETY: the caller's promise.
        elements[input] = unsafe { *values[input].add(position) };
    }
    elements
}
