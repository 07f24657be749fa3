//! The product of a few rows of `f32` and a weight of any float type, which is widened in registers.
//!
//! It is bound by memory, so it reads the weight once, in several distant streams.

use crate::device::cpu::runtime::{
    cache::{LINE, prefetch},
    half::LoadAs,
    vector::{Vector, VectorKernel},
};
use std::ops::Range;

/// The rows of the weight that are read at once, one from each stream.
pub(super) const STRIP_ROWS: usize = 4;
/// How far ahead each stream is prefetched, in bytes.
const LOOKAHEAD: usize = 512;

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
        let spacing = self.outputs.len().div_ceil(STRIP_ROWS);
        for first in self.outputs.start..self.outputs.start + spacing {
            // Past the last row, streams repeat it.
            let outputs = [0, 1, 2, 3].map(|stream| (first + stream * spacing).min(self.outputs.end - 1));
            let mut row = 0;
            while row < self.rows {
                // SAFETY: the caller's promise that the product describes valid memory.
                row += unsafe {
                    if self.rows - row == 1 { self.tile::<V, 1>(row, outputs) } else { self.tile::<V, 2>(row, outputs) }
                };
            }
        }
    }
}

impl<W: LoadAs<f32>> ThinProduct<W> {
    /// Multiplies `ROWS` rows of the input from `top` on by these rows of the weight, and returns `ROWS`.
    #[inline(always)]
    unsafe fn tile<V: Vector<Element = f32>, const ROWS: usize>(
        &self,
        top: usize,
        outputs: [usize; STRIP_ROWS],
    ) -> usize {
        let (width, per_line) = (self.width, LINE / size_of::<W>());
        // SAFETY: the caller's promise.
        unsafe {
            let (x, strip) = (self.x.add(top * width), outputs.map(|output| self.weight.add(output * width)));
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
                for row in strip {
                    prefetch::<true>(row.cast::<u8>().wrapping_add(line * LINE + LOOKAHEAD));
                }
                for vector in 0..per_line / V::LANES {
                    add(line * per_line + vector * V::LANES, V::LANES);
                }
            }
            for column in (lines * per_line..width).step_by(V::LANES) {
                add(column, V::LANES.min(width - column));
            }
            for (row, sums) in sums.iter().enumerate() {
                for (output, sum) in outputs.into_iter().zip(sums) {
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
