//! A planned nest of loops, in the form in which a thread can find its place in it. See `cu/walk.cuh`.

use crate::layout::{Layout, MAX_RANK, Plan, Sizes, Strides};
use smallvec::SmallVec;

pub(super) struct Walk {
    /// Its first operand only sets the order.
    plan: Plan,
    rank: usize,
    room: usize,
}

impl Walk {
    /// Visits `sizes` from the shortest of the strides `order` to the longest. Each of `arrays` has strides for them.
    pub(super) fn new(sizes: &[usize], order: &Strides, arrays: impl IntoIterator<Item = Strides>) -> Self {
        /// Most walks fit in this many axes, and all of those share one kernel.
        const USUAL_RANK: usize = 4;
        let plan = Plan::new(sizes, &[*order].into_iter().chain(arrays).collect::<SmallVec<[Strides; 6]>>());
        let rank = plan.sizes.iter().filter(|&&size| size != 1).count().max(1);
        Self { plan, rank, room: if rank <= USUAL_RANK { USUAL_RANK } else { MAX_RANK } }
    }

    /// Visits `sizes` in the order of a contiguous array, whose offset is then the position itself.
    pub(super) fn row_major(sizes: Sizes, arrays: impl IntoIterator<Item = Strides>) -> Self {
        Self::new(&sizes, Layout::contiguous(sizes).strides(), arrays)
    }

    /// Lets a walk along one axis have a kernel of its own, which does no more than multiply.
    pub(super) fn specialize(&mut self) {
        if self.rank == 1 {
            self.room = 1;
        }
    }

    pub(super) fn rank(&self) -> usize {
        self.rank
    }

    /// How many axes the kernel is compiled for.
    pub(super) fn room(&self) -> usize {
        self.room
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

    /// Whether 32 bits hold its positions and offsets, with room to add a second walk's or a grid's length.
    pub(super) fn is_short(&self) -> bool {
        const LIMIT: usize = 1 << 30;
        let reach = |array| {
            self.sizes().zip(self.strides(array)).map(|(size, stride)| (size - 1) * stride.unsigned_abs()).sum()
        };
        (0..self.arrays()).map(reach).chain([self.count()]).all(|number: usize| number < LIMIT)
    }

    pub(super) fn write(&self, words: &mut impl Extend<u64>) {
        words.extend([self.rank as u64]);
        for (axis, size) in (0..self.plan.sizes.len()).rev().zip(self.sizes()) {
            // For n below 2^31, n / size is (n + the high half of n * multiplier) >> shift. Longer walks divide.
            let size = size as u64;
            let shift = size.next_power_of_two().ilog2();
            let multiplier = if shift > 31 { 0 } else { (((1 << shift) - size) << 32) / size + 1 };
            words.extend([size, multiplier, shift.into()]);
            words.extend(self.plan.strides[1..].iter().map(|strides| strides[axis] as u64));
        }
        words.extend(std::iter::repeat_n(0, (self.room - self.rank) * (3 + self.arrays())));
    }
}
