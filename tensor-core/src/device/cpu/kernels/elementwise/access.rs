//! How elementwise loops step through their operands and prefetch them.

use super::loops::Loop;
use crate::{
    device::{
        MAX_FORMULA_OPERANDS,
        cpu::runtime::cache::{BURST, Lookahead},
    },
    scalar::Lane,
};
use std::mem::MaybeUninit;

/// The result's index, in arrays that have an entry for each operand and for the result.
pub(crate) const RESULT: usize = MAX_FORMULA_OPERANDS;
/// Stands for no operand, in a loop that broadcasts none.
pub(crate) const NONE: usize = usize::MAX;

/// The address of each operand's first element.
pub(crate) type Starts = [*mut u8; MAX_FORMULA_OPERANDS];

/// How a loop moves through its operands. All of it is data, so that one compiled loop serves every case.
#[derive(Clone, Copy)]
pub(crate) struct AccessPattern {
    /// The longest chunk of a row that is taken at once: 1 burst, or else no limit.
    max_bursts: usize,
    /// All ones if the loop prefetches, and otherwise 0. With a `bool`, the compiler would emit the loop twice.
    prefetch_mask: usize,
    into_l1: bool,
    /// For each operand and the result, how many bytes ahead to prefetch. A distance of 0 costs almost nothing.
    lookaheads: [usize; RESULT + 1],
    /// For each operand, 0 if the loop stays on its first burst (see [`repeat`](Self::repeat)), and otherwise all ones.
    step_masks: [usize; MAX_FORMULA_OPERANDS],
    /// For each operand, the bytes from one row to the next.
    pub(crate) row_steps: [isize; MAX_FORMULA_OPERANDS],
    /// For each operand, whether it is a number. A loop over halves takes that as an `f32`, which is not rounded.
    pub(crate) numbers: [bool; MAX_FORMULA_OPERANDS],
}

impl AccessPattern {
    pub(crate) const PLAIN: Self = Self {
        max_bursts: usize::MAX,
        prefetch_mask: 0,
        into_l1: true,
        lookaheads: [0; _],
        step_masks: [usize::MAX; _],
        row_steps: [0; _],
        numbers: [false; _],
    };
    /// Makes a tuned [`walk`](Self::walk) prefetch before every burst.
    pub(crate) const PREFETCHING: Self = Self { max_bursts: 1, prefetch_mask: usize::MAX, ..Self::PLAIN };

    /// Makes the loop prefetch an operand, or the [`RESULT`].
    pub(crate) fn look_ahead(&mut self, operand: usize) {
        (self.max_bursts, self.prefetch_mask) = (1, usize::MAX);
        Lookahead { bytes: self.lookaheads[operand], into_l1: self.into_l1 } = Lookahead::best();
    }

    /// Prefetches a burst for an operand that has reached `address`.
    #[inline(always)]
    pub(crate) fn prefetch(&self, operand: usize, address: *const u8) {
        Lookahead { bytes: self.lookaheads[operand], into_l1: self.into_l1 }.prefetch(address);
    }

    /// Makes the loop reread the first burst of an operand's row, so that a broadcast number need fill only that burst.
    #[inline]
    pub(crate) const fn repeat(&mut self, operand: usize) {
        (self.max_bursts, self.step_masks[operand]) = (1, 0);
    }

    pub(crate) fn prefetches(&self) -> bool {
        self.prefetch_mask != 0
    }

    /// How far an operand moves while the result moves by `bytes`, which are whole bursts.
    #[inline(always)]
    pub(crate) fn step(&self, operand: usize, bytes: usize) -> usize {
        bytes & self.step_masks[operand]
    }

    /// Calls `work` on each position of a run of `T`s, a chunk at a time. After each chunk, it calls `advance` with
    /// the chunk's length to move the `cursor` on.
    ///
    /// Only a `TUNED` walk calls `prefetch`, before each [`BURST`]. It also compiles `work` twice: for whole bursts,
    /// which are whole vectors, and for the remainder.
    #[inline(always)]
    pub(crate) fn walk<T, C, const TUNED: bool>(
        &self,
        length: usize,
        mut cursor: C,
        prefetch: impl Fn(&C),
        mut work: impl FnMut(&C, usize),
        advance: impl Fn(&mut C, usize),
    ) {
        let (burst, Self { max_bursts, prefetch_mask, .. }) = (BURST / size_of::<T>(), *self);
        if TUNED {
            let mut bursts = length / burst;
            let taken = max_bursts.min(bursts).max(1);
            while bursts != 0 {
                if bursts & prefetch_mask != 0 {
                    prefetch(&cursor);
                }
                repeat(&cursor, taken * burst, &mut work);
                advance(&mut cursor, taken * burst);
                bursts -= taken;
            }
            repeat(&cursor, length % burst, &mut work);
        } else {
            // `usize::MAX` bursts wrap to a number that is still longer than any run.
            let (max_chunk, mut left) = (max_bursts.wrapping_mul(burst), length);
            while left != 0 {
                let chunk = if left < max_chunk { left } else { max_chunk };
                repeat(&cursor, chunk, &mut work);
                advance(&mut cursor, chunk);
                left -= chunk;
            }
        }
    }

    /// Prefetches for the next `count` bursts of each operand that asks for it, and of the result.
    #[inline(always)]
    pub(crate) fn prefetch_bursts(&self, cursor: &Cursor<u8, MAX_FORMULA_OPERANDS>, count: usize) {
        let [a, b, c, d] = cursor.operands;
        for (operand, start) in [a, b, c, d, cursor.out].into_iter().enumerate() {
            if self.lookaheads[operand] != 0 {
                (0..count).for_each(|burst| self.prefetch(operand, start.wrapping_add(burst * BURST)));
            }
        }
    }

    /// Runs a loop that does not prefetch, a few bursts at a time, and prefetches for it in between.
    ///
    /// # Safety
    /// As for [`Loop`], whose elements take `itemsize` bytes.
    #[inline(never)]
    pub(crate) unsafe fn run_prefetching(
        &self,
        body: Loop,
        out: &mut [MaybeUninit<u8>],
        operands: &Starts,
        columns: usize,
        itemsize: usize,
    ) {
        /// Fewer would leave the calls a large share of a cheap formula's time.
        const BURSTS: usize = 2;
        for (row, out) in out.chunks_exact_mut(columns * itemsize).enumerate() {
            let mut cursor = Cursor::<u8, MAX_FORMULA_OPERANDS>::at_row(operands, row, out.as_mut_ptr().cast(), self);
            for chunk in out.chunks_mut(BURSTS * BURST) {
                self.prefetch_bursts(&cursor, BURSTS);
                let bytes = chunk.len();
                // SAFETY: the caller's promise, and the cursor is at this chunk of this row.
                unsafe { body(chunk, &cursor.operands, bytes >> itemsize.trailing_zeros(), self) };
                cursor.advance(bytes, self, NONE);
            }
        }
    }
}

/// A plain `while` loop, since an iterator would make unoptimised builds many times slower, and slower to compile.
#[inline(always)]
fn repeat<C>(cursor: &C, count: usize, work: &mut impl FnMut(&C, usize)) {
    let mut position = 0;
    while position != count {
        work(cursor, position);
        position += 1;
    }
}

/// A loop's current address in each operand and in the result.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<T, const N: usize> {
    pub(crate) operands: [*mut T; N],
    pub(crate) out: *mut T,
}

impl<T, const N: usize> Cursor<T, N> {
    /// Reads `starts` one by one. A vector load would span two of the caller's stores, which defeats store forwarding
    /// and waits for all the stores of the previous loop.
    #[inline(always)]
    pub(crate) fn at_row(starts: &Starts, row: usize, out: *mut T, pattern: &AccessPattern) -> Self {
        let (mut operands, mut operand) = ([out; N], 0);
        while operand < N {
            operands[operand] = starts[operand].wrapping_offset(row as isize * pattern.row_steps[operand]).cast();
            operand += 1;
        }
        Self { operands, out }
    }

    #[inline(always)]
    pub(crate) fn advance(&mut self, taken: usize, pattern: &AccessPattern, broadcast: usize) {
        let mut operand = 0;
        while operand < N {
            let step = if operand == broadcast { 0 } else { pattern.step(operand, taken * size_of::<T>()) };
            self.operands[operand] = self.operands[operand].wrapping_byte_add(step);
            operand += 1;
        }
        self.out = self.out.wrapping_add(taken);
    }

    #[inline(always)]
    pub(crate) fn prefetch(&self, pattern: &AccessPattern) {
        let mut operand = 0;
        while operand < N {
            pattern.prefetch(operand, self.operands[operand].cast());
            operand += 1;
        }
        pattern.prefetch(RESULT, self.out.cast());
    }

    #[inline(always)]
    pub(crate) unsafe fn values(&self, position: usize, broadcast: usize) -> [T; N]
    where
        T: Lane,
    {
        let (mut values, mut operand) = ([T::of(0.0); N], 0);
        while operand < N {
            // SAFETY: the caller's promise that the position is inside the runs.
            values[operand] = unsafe { *self.operands[operand].add(if operand == broadcast { 0 } else { position }) };
            operand += 1;
        }
        values
    }
}
