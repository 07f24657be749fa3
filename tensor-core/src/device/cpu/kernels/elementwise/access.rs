//! The walk along contiguous runs that elementwise loops share.

use crate::{
    device::{
        MAX_FORMULA_OPERANDS,
        cpu::runtime::cache::{BURST, Lookahead},
    },
    scalar::Lane,
};

/// Stands for the result, where operands are numbered.
pub(crate) const RESULT: usize = MAX_FORMULA_OPERANDS;
/// In place of the operand that a loop holds.
pub(crate) const NONE: usize = usize::MAX;

pub(crate) type Starts = [*mut u8; MAX_FORMULA_OPERANDS];

/// How a loop moves through its operands. All of it is data, so that one compiled loop serves every case.
#[derive(Clone, Copy)]
pub(crate) struct AccessPattern {
    /// The most bursts to take at once.
    stint: usize,
    /// All ones if the loop prefetches. The compiler would copy the loop for each value of a flag.
    prefetch_mask: usize,
    prefetches_near: bool,
    /// For each operand and the result, how many bytes ahead. 0 costs next to nothing.
    lookaheads: [usize; RESULT + 1],
    /// For each operand, all ones unless it is repeated.
    step_masks: [usize; MAX_FORMULA_OPERANDS],
    /// For each operand, the bytes from one row to the next.
    pub(crate) row_steps: [isize; MAX_FORMULA_OPERANDS],
    /// For each operand, whether it is a number. A loop over halves takes that as an `f32`, which is not rounded.
    pub(crate) numbers: [bool; MAX_FORMULA_OPERANDS],
}

impl AccessPattern {
    pub(crate) const PLAIN: Self = Self {
        stint: usize::MAX,
        prefetch_mask: 0,
        prefetches_near: true,
        lookaheads: [0; _],
        step_masks: [usize::MAX; _],
        row_steps: [0; _],
        numbers: [false; _],
    };
    /// Has a [`walk`](Self::walk) prefetch before every burst.
    pub(crate) const PREFETCHING: Self = Self { stint: 1, prefetch_mask: usize::MAX, ..Self::PLAIN };

    /// Has the loop prefetch an operand, or the [`RESULT`].
    pub(crate) fn look_ahead(&mut self, operand: usize) {
        (self.stint, self.prefetch_mask) = (1, usize::MAX);
        Lookahead { bytes: self.lookaheads[operand], into_l1: self.prefetches_near } = Lookahead::best();
    }

    /// Prefetches a burst for an operand that has reached `address`.
    #[inline(always)]
    pub(crate) fn prefetch(&self, operand: usize, address: *const u8) {
        Lookahead { bytes: self.lookaheads[operand], into_l1: self.prefetches_near }.prefetch(address);
    }

    /// Has the loop read the first burst of an operand's row again and again, so that one number need not fill it.
    #[inline]
    pub(crate) fn repeat(&mut self, operand: usize) {
        (self.stint, self.step_masks[operand]) = (1, 0);
    }

    /// How far an operand moves while the result moves by `bytes`, which are whole bursts.
    #[inline(always)]
    pub(crate) fn step(&self, operand: usize, bytes: usize) -> usize {
        bytes & self.step_masks[operand]
    }

    /// Cuts a run of `T`s into stints, and calls `work` on each position in each. Before a stint it may `prefetch` a
    /// [`BURST`], and after it has the `cursor` `advance` by so many elements.
    ///
    /// Whole bursts are whole vectors, so the main loop is compiled with no code for a remainder.
    #[inline(always)]
    pub(crate) fn walk<T, C>(
        &self,
        length: usize,
        mut cursor: C,
        prefetch: impl Fn(&C),
        mut work: impl FnMut(&C, usize),
        advance: impl Fn(&mut C, usize),
    ) {
        let (burst, Self { stint, prefetch_mask, .. }) = (BURST / size_of::<T>(), *self);
        let mut bursts = length / burst;
        let taken = stint.min(bursts).max(1);
        while bursts != 0 {
            if bursts & prefetch_mask != 0 {
                prefetch(&cursor);
            }
            repeat(&cursor, taken * burst, &mut work);
            advance(&mut cursor, taken * burst);
            bursts -= taken;
        }
        repeat(&cursor, length % burst, &mut work);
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

/// Where a loop has got to.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<T, const N: usize> {
    pub(crate) operands: [*mut T; N],
    pub(crate) out: *mut T,
}

impl<T, const N: usize> Cursor<T, N> {
    /// It reads `starts` one by one. A wider load would span two of the caller's stores, and so wait for every store
    /// of the loop before.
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
    pub(crate) fn advance(&mut self, taken: usize, pattern: &AccessPattern, held: usize) {
        let mut operand = 0;
        while operand < N {
            let step = if operand == held { 0 } else { pattern.step(operand, taken * size_of::<T>()) };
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
    pub(crate) unsafe fn values(&self, position: usize, held: usize) -> [T; N]
    where
        T: Lane,
    {
        let (mut values, mut operand) = ([T::of(0.0); N], 0);
        while operand < N {
            // SAFETY: the caller's promise that the position is inside the runs.
            values[operand] = unsafe { *self.operands[operand].add(if operand == held { 0 } else { position }) };
            operand += 1;
        }
        values
    }
}
