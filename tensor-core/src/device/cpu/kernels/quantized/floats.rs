//! The product of a few rows of `f32` and a weight of any float type, which is widened in registers.
//!
//! It is bound by memory, so it reads the weight once and in order, with a prefetch far ahead.

use crate::device::cpu::runtime::{
    cache::{LINE, prefetch},
    half::LoadAs,
    vector::{Vector, VectorKernel},
};
use std::ops::Range;

/// The rows of the weight that share each load of the input.
pub(super) const STRIP_ROWS: usize = 4;
/// How far past the next strip the weights are prefetched, in bytes.
const LOOKAHEAD: usize = 1024;

/// All matrices are contiguous.
pub(super) struct ThinProduct<W> {
    pub(super) x: *const f32,
    pub(super) rows: usize,
    pub(super) width: usize,
    pub(super) weight: *const W,
    /// The rows of the weight to multiply by, which are also the columns of `out` to write.
    pub(super) outputs: Range<usize>,
    pub(super) bias: Option<*const f32>,
    pub(super) out: *mut f32,
    pub(super) out_stride: usize,
}

impl<W: LoadAs<f32>> VectorKernel<f32> for ThinProduct<W> {
    #[inline(always)]
    unsafe fn run<V: Vector<Element = f32>>(&self) {
        for first in self.outputs.clone().step_by(STRIP_ROWS) {
            let mut row = 0;
            while row < self.rows {
                // SAFETY: the caller's promise that the product describes valid memory.
                row += unsafe {
                    if self.rows - row == 1 { self.tile::<V, 1>(row, first) } else { self.tile::<V, 2>(row, first) }
                };
            }
        }
    }
}

impl<W: LoadAs<f32>> ThinProduct<W> {
    /// Multiplies `ROWS` rows of the input from `top` on by the strip from `first` on, and returns `ROWS`.
    #[inline(always)]
    unsafe fn tile<V: Vector<Element = f32>, const ROWS: usize>(&self, top: usize, first: usize) -> usize {
        let (width, per_line) = (self.width, LINE / size_of::<W>());
        // SAFETY: the caller's promise. Spare rows of a strip repeat the last, and are not stored.
        unsafe {
            let (x, mut strip) = (self.x.add(top * width), [self.weight; STRIP_ROWS]);
            for (lane, row) in strip.iter_mut().enumerate() {
                *row = row.add((first + lane).min(self.outputs.end - 1) * width);
            }
            let ahead = strip[0].wrapping_add(STRIP_ROWS * width).cast::<u8>().wrapping_add(LOOKAHEAD);
            let (mut sums, lines) = ([[V::splat(0.0); STRIP_ROWS]; ROWS], width / per_line);
            let mut add = {
                #[inline(always)]
                |column: usize, lanes: usize| {
                    for lane in 0..STRIP_ROWS {
                        let weights = load_first::<V, W>(strip[lane].add(column), lanes);
                        for (row, sums) in sums.iter_mut().enumerate() {
                            let x = load_first::<V, f32>(x.add(row * width + column), lanes);
                            sums[lane] = weights.mul_add(x, sums[lane]);
                        }
                    }
                }
            };
            for line in 0..lines {
                for lane in 0..STRIP_ROWS {
                    prefetch::<true>(ahead.wrapping_add((line * STRIP_ROWS + lane) * LINE));
                }
                for vector in 0..per_line / V::LANES {
                    add(line * per_line + vector * V::LANES, V::LANES);
                }
            }
            for column in (lines * per_line..width).step_by(V::LANES) {
                add(column, V::LANES.min(width - column));
            }
            for (row, sums) in sums.iter().enumerate() {
                for (output, sum) in (first..self.outputs.end).zip(sums) {
                    let bias = self.bias.map_or(0.0, |bias| *bias.add(output));
                    self.out.add((top + row) * self.out_stride + output).write(sum.sum() + bias);
                }
            }
        }
        ROWS
    }
}

#[inline(always)]
unsafe fn load_first<V: Vector<Element = f32>, T: LoadAs<f32>>(from: *const T, lanes: usize) -> V {
    // SAFETY: the caller's promise.
    unsafe { if lanes == V::LANES { T::load(from) } else { T::load_first(from, lanes) } }
}
