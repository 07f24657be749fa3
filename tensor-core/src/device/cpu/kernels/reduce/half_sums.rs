//! The first step of a sum of halves, which widens them in registers.

use crate::{
    device::cpu::runtime::{
        cache::{self, Lookahead, prefetch},
        half::Half,
        vector::{Packed, Vector, VectorKernel},
    },
    dtype::DType,
};
use half::{bf16, f16};

/// As many as [`fold`](super::fold::fold) keeps, so that a sum has the bits that it would have in `f32`.
pub(crate) const LANES: usize = 64;

/// Adds up each of `count` runs of `length` halves to [`LANES`] totals.
///
/// # Safety
/// The runs are readable, `length` is a multiple of `LANES` but not 0, and there is room for the totals.
pub(crate) unsafe fn add_up(dtype: DType, runs: *const u8, [count, length]: [usize; 2], totals: *mut f32) {
    // SAFETY: the caller's promise.
    unsafe {
        match dtype {
            DType::F16 => f32::run(&Runs::<f16> { start: runs.cast(), count, length, totals }),
            _ => f32::run(&Runs::<bf16> { start: runs.cast(), count, length, totals }),
        }
    }
}

struct Runs<H> {
    start: *const H,
    count: usize,
    length: usize,
    totals: *mut f32,
}

impl<H: Half> VectorKernel<f32> for Runs<H> {
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "the loops must unroll completely")]
    unsafe fn run<V: Vector<Element = f32>>(&self) {
        let ahead = if cache::prefetches_reads() { Lookahead::best().bytes } else { 0 };
        for run in 0..self.count {
            // SAFETY: the contract of `add_up`.
            unsafe {
                // Adding -0 changes nothing. No vector has fewer than 4 lanes.
                let mut totals = [V::splat(-0.0); LANES / 4];
                for group in 0..self.length / LANES {
                    let group = self.start.add(run * self.length + group * LANES);
                    prefetch::<true>(group.wrapping_byte_add(ahead).cast());
                    prefetch::<true>(group.add(LANES / 2).wrapping_byte_add(ahead).cast());
                    for vector in 0..LANES / V::LANES {
                        totals[vector] = totals[vector].add(H::widen(group.add(vector * V::LANES)));
                    }
                }
                for vector in 0..LANES / V::LANES {
                    totals[vector].store(self.totals.add(run * LANES + vector * V::LANES));
                }
            }
        }
    }
}
