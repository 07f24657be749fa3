//! Multiplies one axis by a band. All loops add the same terms in the same order, so they give the same bits.

use super::Buffers;
use crate::{
    device::cpu::kernels::{
        lanes::keep_iterations_apart,
        transfer::{Tile, repack},
    },
    device::{
        Array, Band,
        cpu::runtime::{
            simd::InstructionSet,
            vector::{Vector, VectorKernel, Vectorizable},
        },
    },
    error::Result,
    scalar::{FloatLane, Number, with_lane},
};
use std::ops::Range;
use tenshape_macros::on_demand;

/// The fewest elements inside the axis that fill a vector.
pub(super) const MIN_VECTORIZED: usize = 8;

/// Maps `[outer, inputs, inner]` at `from` to `[outer, outputs, inner]` at `to`. Both have the dtype of the weights.
pub(super) struct Pass<'a> {
    pub(super) band: &'a Band,
    pub(super) weights: &'a Array,
    /// The part of the axis that is at `from`. It has all that the `outputs` read.
    pub(super) inputs: Range<usize>,
    pub(super) outputs: Range<usize>,
    pub(super) outer: usize,
    pub(super) inner: usize,
    pub(super) from: *mut u8,
    pub(super) to: *mut u8,
}

/// What one output reads: `count` weights, and as many inputs from the element `offset` of a row on.
struct Terms<T> {
    weights: *const T,
    count: usize,
    offset: usize,
}

#[allow(clippy::needless_range_loop, reason = "the loops must unroll completely")]
#[on_demand]
impl Pass<'_> {
    /// # Safety
    /// `from` is readable, `to` is writable, and they do not overlap.
    pub(super) unsafe fn run(&self, scratch: &mut Buffers) -> Result<()> {
        let widest = if self.inner < 16 { InstructionSet::Avx2 } else { InstructionSet::Avx512 };
        // SAFETY: the caller's promise, and a vector of that set is no longer than `inner`.
        unsafe {
            if self.inner < MIN_VECTORIZED && self.outer >= MIN_VECTORIZED {
                return self.transposed(scratch);
            }
            with_lane!(self.weights.dtype(), float T => match self.inner {
                MIN_VECTORIZED.. => T::run_on(InstructionSet::current().min(widest), self),
                _ => self.scalar::<T>(),
            });
        }
        Ok(())
    }

    /// Moves the outer rows inside the axis, where they fill vectors, and back. It takes a tile at a time.
    unsafe fn transposed(&self, scratch: &mut Buffers) -> Result<()> {
        const MAX_ROWS: usize = 32;
        /// The elements along a row of a tile, on its longer side.
        const LENGTH: usize = 96;
        let (inner, dtype) = (self.inner, self.weights.dtype());
        let (rows, longer) =
            (self.outer.min(MAX_ROWS) / MIN_VECTORIZED * MIN_VECTORIZED, self.band.inputs.max(self.band.outputs()));
        let width = ((LENGTH * self.band.outputs()).div_ceil(longer * inner)).next_multiple_of(MIN_VECTORIZED);
        let source = Tile::contiguous(self.from, dtype, self.inputs.len() * inner);
        let target = Tile::contiguous(self.to, dtype, self.outputs.len() * inner);
        let mut top = 0;
        while top < self.outer {
            // The last rows may overlap those before them.
            let rows = rows.min((self.outer - top).next_multiple_of(MIN_VECTORIZED));
            top = top.min(self.outer - rows);
            for first in self.outputs.clone().step_by(width) {
                let outputs = first..self.outputs.end.min(first + width);
                let inputs = self.band.reach(&outputs);
                let (read, written) = (inputs.len() * inner, outputs.len() * inner);
                let (from, to) = (scratch.next(read * rows)?, scratch.next(written * rows)?);
                let source = source.at([top, (inputs.start - self.inputs.start) * inner]);
                let target = target.at([top, (first - self.outputs.start) * inner]);
                // SAFETY: as for `run`, the tile lies in both arrays, and the buffers hold it.
                unsafe {
                    if read > 0 {
                        repack(source, Tile::contiguous(from, dtype, rows).transposed(), [rows, read]);
                    }
                    Self { inputs, outputs, outer: 1, inner: inner * rows, from, to, ..*self }.run(scratch)?;
                    repack(Tile::contiguous(to, dtype, rows).transposed(), target, [rows, written]);
                }
            }
            top += rows;
        }
        Ok(())
    }

    /// # Safety
    /// `output` is one of the `outputs`.
    #[inline(always)]
    unsafe fn terms<T>(&self, weights: *const T, output: usize) -> Terms<T> {
        let (firsts, offsets) = (self.band.firsts.as_ptr(), self.band.offsets.as_ptr());
        // SAFETY: the band has that output.
        unsafe {
            let (start, offset) = (*offsets.add(output), (*firsts.add(output) - self.inputs.start) * self.inner);
            Terms { weights: weights.add(start), count: *offsets.add(output + 1) - start, offset }
        }
    }

    unsafe fn scalar<T: FloatLane>(&self) {
        let (inner, all_weights, mut to) = (self.inner, self.weights.start().cast::<T>(), self.to.cast::<T>());
        for row in 0..self.outer {
            // SAFETY: as for `run`, and each output's span lies in the `inputs`.
            unsafe {
                let from = self.from.cast::<T>().add(row * self.inputs.len() * inner);
                for output in self.outputs.clone() {
                    let Terms { weights, count, offset } = self.terms(all_weights, output);
                    for element in offset..offset + inner {
                        let mut sum = empty_sum::<T>(count);
                        for tap in 0..count {
                            sum = sum + *weights.add(tap) * *from.add(element + tap * inner);
                            keep_iterations_apart();
                        }
                        to.write(sum);
                        to = to.add(1);
                    }
                }
            }
        }
    }

    /// Computes `VECTORS` vectors of one output.
    #[inline(always)]
    unsafe fn vectors<V: Vector, const VECTORS: usize>(
        terms: &Terms<V::Element>,
        inner: usize,
        from: *const V::Element,
        to: *mut V::Element,
    ) {
        // SAFETY: as for `run`, and the vectors lie in `inner`.
        unsafe {
            let mut sums = [V::splat(empty_sum(terms.count)); VECTORS];
            for tap in 0..terms.count {
                let (weight, input) = (V::splat(*terms.weights.add(tap)), from.add(terms.offset + tap * inner));
                for vector in 0..VECTORS {
                    sums[vector] = sums[vector].add(weight.mul(V::load(input.add(vector * V::LANES))));
                }
            }
            for vector in 0..VECTORS {
                sums[vector].store(to.add(vector * V::LANES));
            }
        }
    }
}

impl<T: FloatLane> VectorKernel<T> for Pass<'_> {
    #[inline(always)]
    unsafe fn run<V: Vector<Element = T>>(&self) {
        let (inner, weights, mut to) = (self.inner, self.weights.start().cast::<T>(), self.to.cast::<T>());
        for row in 0..self.outer {
            // SAFETY: as for `Pass::run`.
            unsafe {
                let from = self.from.cast::<T>().add(row * self.inputs.len() * inner);
                for output in self.outputs.clone() {
                    let (terms, mut done) = (self.terms(weights, output), 0);
                    while done + 4 * V::LANES <= inner {
                        Self::vectors::<V, 4>(&terms, inner, from.wrapping_add(done), to.add(done));
                        done += 4 * V::LANES;
                    }
                    while done < inner {
                        // The last vector overlaps the one before it.
                        done = done.min(inner - V::LANES);
                        Self::vectors::<V, 1>(&terms, inner, from.wrapping_add(done), to.add(done));
                        done += V::LANES;
                    }
                    to = to.add(inner);
                }
            }
        }
    }
}

/// What a sum of `count` terms starts from. Adding to -0 keeps the sign of a zero, so the nearest pixel is exact.
#[inline(always)]
fn empty_sum<T: Number>(count: usize) -> T {
    T::of(if count == 0 { 0.0 } else { -0.0 })
}
