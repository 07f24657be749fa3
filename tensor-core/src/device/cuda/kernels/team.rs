//! How the threads of a block share the lines of an array. See `cu/team.cuh`.
//!
//! The choice depends on the sizes alone, so every GPU adds in the same order.

use crate::device::cuda::runtime::Gpu;

/// About this many blocks keep the largest GPUs busy.
const BUSY_BLOCKS: usize = Gpu::TICKETS;
/// A thread should take at least this many steps along a line, to be worth its place in the fold.
const MIN_STEPS: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Team {
    size: usize,
    spacing: usize,
}

impl Team {
    /// For lines of `steps`, whose elements are neighbours in memory.
    pub(super) fn along(steps: usize) -> Self {
        Self { size: Self::worth(steps), spacing: 1 }
    }

    /// For `lines` of `steps`, where neighbouring lines are neighbours in memory, and so get neighbouring threads.
    pub(super) fn across(lines: usize, steps: usize) -> Self {
        const WARP: usize = 32;
        let size = Self::worth(steps).min(Gpu::BLOCK / lines.min(WARP).next_power_of_two());
        Self { size, spacing: Gpu::BLOCK / size }
    }

    fn worth(steps: usize) -> usize {
        steps.div_ceil(MIN_STEPS).min(Gpu::BLOCK).next_power_of_two()
    }

    pub(super) fn blocks(self, lines: usize) -> usize {
        lines.div_ceil(Gpu::BLOCK / self.size)
    }

    /// How many teams should share each of `lines`. All their blocks have a ticket if this is more than one.
    pub(super) fn chunks(self, lines: usize, steps: usize) -> usize {
        (BUSY_BLOCKS / self.blocks(lines)).min(steps / (self.size * MIN_STEPS)).max(1)
    }

    pub(super) fn words(self) -> [u64; 2] {
        [self.size, self.spacing].map(|number| number.ilog2().into())
    }
}
