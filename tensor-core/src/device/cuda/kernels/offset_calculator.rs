//! The host side of `cu/offset_calculator.cuh`, which turns a linear index into an offset in each of several arrays.

use crate::layout::{Layout, MAX_RANK, Plan, Sizes, Strides};
use smallvec::SmallVec;

pub(super) struct OffsetCalculator {
    /// The plan's first operand only sets the order of the axes. The others are the arrays.
    plan: Plan,
    rank: usize,
    compiled_rank: usize,
}

impl OffsetCalculator {
    /// Iterates over `sizes`, from the smallest stride in `order` to the largest. `arrays` are each array's strides.
    pub(super) fn new(sizes: &[usize], order: &Strides, arrays: impl IntoIterator<Item = Strides>) -> Self {
        /// Most shapes coalesce to at most this many axes, and they all share one compiled kernel.
        const USUAL_RANK: usize = 4;
        let plan = Plan::new(sizes, &[*order].into_iter().chain(arrays).collect::<SmallVec<[Strides; 6]>>());
        let rank = plan.sizes.iter().filter(|&&size| size != 1).count().max(1);
        Self { plan, rank, compiled_rank: if rank <= USUAL_RANK { USUAL_RANK } else { MAX_RANK } }
    }

    /// Iterates over `sizes` in row-major order, so the linear index is also the offset in a contiguous array.
    pub(super) fn row_major(sizes: Sizes, arrays: impl IntoIterator<Item = Strides>) -> Self {
        Self::new(&sizes, Layout::contiguous(sizes).strides(), arrays)
    }

    /// If there is only one axis, selects a kernel compiled for rank 1, where an offset is a single multiplication.
    pub(super) fn specialize(&mut self) {
        if self.rank == 1 {
            self.compiled_rank = 1;
        }
    }

    pub(super) fn rank(&self) -> usize {
        self.rank
    }

    /// How many axes the kernel is compiled for.
    pub(super) fn compiled_rank(&self) -> usize {
        self.compiled_rank
    }

    pub(super) fn arrays(&self) -> usize {
        self.plan.strides.len() - 1
    }

    pub(super) fn count(&self) -> usize {
        self.plan.sizes.iter().product()
    }

    /// The sizes from the innermost axis out.
    pub(super) fn sizes(&self) -> impl Iterator<Item = usize> {
        self.plan.sizes.iter().rev().copied().take(self.rank)
    }

    /// An array's strides from the innermost axis out.
    pub(super) fn strides(&self, array: usize) -> impl Iterator<Item = isize> {
        self.plan.strides[1 + array].iter().rev().copied().take(self.rank)
    }

    /// Whether 32 bits hold every index and offset, with room to add a second calculator's offset or the grid's size.
    pub(super) fn fits_32_bits(&self) -> bool {
        const LIMIT: usize = 1 << 30;
        let reach = |array| {
            self.sizes().zip(self.strides(array)).map(|(size, stride)| (size - 1) * stride.unsigned_abs()).sum()
        };
        (0..self.arrays()).map(reach).chain([self.count()]).all(|number: usize| number < LIMIT)
    }

    pub(super) fn write(&self, words: &mut impl Extend<u64>) {
        words.extend([self.rank as u64]);
        for (axis, size) in (0..self.plan.sizes.len()).rev().zip(self.sizes()) {
            // For n below 2^31, n / size is (n + the high half of n * multiplier) >> shift. 64-bit indices divide.
            let size = size as u64;
            let shift = size.next_power_of_two().ilog2();
            let multiplier = if shift > 31 { 0 } else { (((1 << shift) - size) << 32) / size + 1 };
            words.extend([size, multiplier, shift.into()]);
            words.extend(self.plan.strides[1..].iter().map(|strides| strides[axis] as u64));
        }
        words.extend(std::iter::repeat_n(0, (self.compiled_rank - self.rank) * (3 + self.arrays())));
    }
}
