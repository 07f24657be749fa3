//! The first step of a sum of halves, which widens them in registers.

use crate::{
    device::cpu::runtime::{
        cache::{self, Lookahead, prefetch},
        half::Half,
        vector::{Vector, VectorKernel, Vectorizable},
    },
    dtype::DType,
};
use half::{bf16, f16};

/// The partial sums kept for each row. The `f32` sum keeps as many, so the two add in the same order.
pub(crate) const LANES: usize = 64;

/// Reduces each of `count` contiguous rows of `length` halves to [`LANES`] partial sums, in `totals`.
///
/// # Safety
/// The rows are readable, `length` is a multiple of `LANES` but not 0, and there is room for the totals.
pub(crate) unsafe fn partial_sums(dtype: DType, rows: *const u8, [count, length]: [usize; 2], totals: *mut f32) {
    // SAFETY: the caller's promise.
    unsafe {
        match dtype {
            DType::F16 => f32::run(&PartialSums::<f16> { start: rows.cast(), count, length, totals }),
            _ => f32::run(&PartialSums::<bf16> { start: rows.cast(), count, length, totals }),
        }
    }
}

struct PartialSums<H> {
    start: *const H,
    count: usize,
    length: usize,
    totals: *mut f32,
}

impl<H: Half> VectorKernel<f32> for PartialSums<H> {
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "the loops must unroll completely")]
    unsafe fn run<V: Vector<Element = f32>>(&self) {
        let ahead = if cache::should_prefetch_reads() { Lookahead::best().bytes } else { 0 };
        for row in 0..self.count {
            // SAFETY: the contract of `partial_sums`.
            unsafe {
                // Adding -0 changes nothing. No vector has fewer than 4 lanes.
                let mut totals = [V::splat(-0.0); LANES / 4];
                for group in 0..self.length / LANES {
                    let group = self.start.add(row * self.length + group * LANES);
                    prefetch::<true>(group.wrapping_byte_add(ahead).cast());
                    prefetch::<true>(group.add(LANES / 2).wrapping_byte_add(ahead).cast());
                    for vector in 0..LANES / V::LANES {
                        totals[vector] = totals[vector].add(H::widen(group.add(vector * V::LANES)));
                    }
                }
                for vector in 0..LANES / V::LANES {
                    totals[vector].store(self.totals.add(row * LANES + vector * V::LANES));
                }
            }
        }
    }
}
