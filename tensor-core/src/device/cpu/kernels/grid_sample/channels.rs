//! The loops that visit each corner of each point of a block, for a few channels at a time.

#![allow(clippy::needless_range_loop, reason = "the loops over lanes must unroll completely")]

use super::corners::{BLOCK, Corners, PerPoint};
use crate::{
    device::cpu::{kernels::lanes::keep_iterations_apart, runtime::simd::vectorized},
    scalar::FloatLane,
};
use std::ops::Range;

/// The channels of one sample, from `start` on, `stride` apart.
#[derive(Clone, Copy)]
pub(super) struct Channels<T> {
    pub(super) start: *mut T,
    pub(super) stride: usize,
}

/// The image, or its gradient, and a block of the result, or of its gradient. Both have the same memory format.
#[derive(Clone, Copy)]
pub(super) struct Block<T> {
    pub(super) image: Channels<T>,
    pub(super) sampled: Channels<T>,
    pub(super) points: usize,
    /// The distance between the points of `sampled`.
    pub(super) step: usize,
}

/// What to do with the corners of a block. A corner of weight 0 has no effect, even on an infinity.
pub(super) enum Task<'a, T> {
    /// Writes the weighted sums of the image to the block.
    Read,
    /// Adds the weighted block to the image.
    Spread,
    /// Adds the products of the block and the image at each corner, summed over the channels, to these totals.
    Multiply(&'a mut [PerPoint<T>]),
}

/// `N` of the [`Channels`]. If `ADJACENT`, they follow one another in memory, and so load as vectors.
struct Lanes<T, const N: usize, const ADJACENT: bool>(Channels<T>);

impl<T: FloatLane, const N: usize, const ADJACENT: bool> Lanes<T, N, ADJACENT> {
    #[inline(always)]
    fn of(Channels { start, stride }: Channels<T>, first: usize) -> Self {
        Self(Channels { start: start.wrapping_add(first * stride), stride })
    }

    #[inline(always)]
    fn at(&self, lane: usize, offset: usize) -> *mut T {
        self.0.start.wrapping_add(lane * if ADJACENT { 1 } else { self.0.stride }).wrapping_add(offset)
    }

    #[inline(always)]
    unsafe fn load(&self, offset: usize) -> [T; N] {
        let mut values = [T::of(0.0); N];
        for lane in 0..N {
            // SAFETY: the caller's promise that each channel has that offset.
            values[lane] = unsafe { *self.at(lane, offset) };
        }
        values
    }

    #[inline(always)]
    unsafe fn store(&self, offset: usize, values: [T; N]) {
        for lane in 0..N {
            // SAFETY: the caller's promise that each channel has that offset, and that it is the caller's own.
            unsafe { *self.at(lane, offset) = values[lane] };
        }
    }
}

impl<T: FloatLane> Block<T> {
    /// # Safety
    /// The `corners` are those of this block and image, the `channels` exist, and nothing else uses what the task
    /// writes of them.
    pub(super) unsafe fn run(self, task: &mut Task<'_, T>, corners: &Corners<T>, mut channels: Range<usize>) {
        let are_adjacent = self.image.stride == 1 && self.sampled.stride == 1;
        while !channels.is_empty() {
            // SAFETY: the caller's promise.
            channels.start += unsafe {
                match channels.len() {
                    16.. if are_adjacent => self.visit::<16, true>(task, corners, channels.start),
                    3.. if are_adjacent => self.visit::<3, true>(task, corners, channels.start),
                    3.. => self.visit::<3, false>(task, corners, channels.start),
                    _ => self.visit::<1, false>(task, corners, channels.start),
                }
            };
        }
    }

    /// Does the task for `N` channels from `first` on, and returns `N`.
    #[inline(never)]
    unsafe fn visit<const N: usize, const ADJACENT: bool>(
        self,
        task: &mut Task<'_, T>,
        corners: &Corners<T>,
        first: usize,
    ) -> usize {
        let (image, sampled) =
            (Lanes::<T, N, ADJACENT>::of(self.image, first), Lanes::<T, N, ADJACENT>::of(self.sampled, first));
        let (offsets, weights) = (&corners.offsets[..], &corners.weights[..corners.offsets.len()]);
        let (points, zero) = (0..self.points.min(BLOCK), T::of(0.0));
        // SAFETY: as for `run`, and every corner's offset is in the image.
        unsafe {
            match task {
                Task::Read if const { !ADJACENT } && self.step == 1 && self.points == BLOCK => {
                    vectorized!(read_only gather::<T, N>(Lanes(image.0), Lanes(sampled.0), corners));
                }
                // The nearest pixel has a weight of 1, unless the point is outside or has a NaN.
                Task::Read if offsets.len() == 1 => {
                    for point in points {
                        let (offset, weight) = (offsets[0].0[point] as usize, weights[0].0[point]);
                        if zero.less(weight) {
                            sampled.store(point * self.step, image.load(offset));
                        } else {
                            std::hint::cold_path();
                            sampled.store(point * self.step, [weight; N]);
                        }
                    }
                }
                Task::Read => {
                    for point in points {
                        let mut sums = [zero; N];
                        for (offsets, weights) in offsets.as_chunks::<4>().0.iter().zip(weights.as_chunks::<4>().0) {
                            for corner in 0..4 {
                                let weight = weights[corner].0[point];
                                if !weight.is_zero() {
                                    sums = scaled_sum(sums, image.load(offsets[corner].0[point] as usize), weight);
                                }
                            }
                        }
                        sampled.store(point * self.step, sums);
                    }
                }
                Task::Spread => {
                    for point in points {
                        let values = sampled.load(point * self.step);
                        for corner in 0..offsets.len() {
                            let (offset, weight) = (offsets[corner].0[point] as usize, weights[corner].0[point]);
                            // A point that has a NaN reads no pixel.
                            if zero.less(weight.abs()) {
                                image.store(offset, scaled_sum(image.load(offset), values, weight));
                            }
                        }
                    }
                }
                Task::Multiply(totals) => {
                    let totals = &mut totals[..offsets.len()];
                    for point in points {
                        let values = sampled.load(point * self.step);
                        for corner in 0..offsets.len() {
                            let total = &mut totals[corner].0[point];
                            *total = *total + dot(values, image.load(offsets[corner].0[point] as usize));
                            keep_iterations_apart();
                        }
                    }
                }
            }
        }
        N
    }
}

/// [`Task::Read`] for a whole block, with vectors across its points, which are adjacent in `sampled`.
///
/// # Safety
/// As for [`Block::run`]. The points past the end of a block have offsets in the image too.
#[inline(always)]
unsafe fn gather<T: FloatLane, const N: usize>(
    image: Lanes<T, N, false>,
    sampled: Lanes<T, N, false>,
    corners: &Corners<T>,
) {
    const WIDTH: usize = 8;
    let count = corners.offsets.len().min(corners.weights.len());
    let (mut offsets, mut weights) = (corners.offsets.as_ptr().cast::<u32>(), corners.weights.as_ptr().cast::<T>());
    for vector in 0..BLOCK / WIDTH {
        let mut sums = [[T::of(0.0); WIDTH]; N];
        // SAFETY: the caller's promise, and each corner has a value for every point of the block.
        unsafe {
            for corner in 0..count {
                for lane in 0..N {
                    for point in 0..WIDTH {
                        let (offset, weight) =
                            (*offsets.add(corner * BLOCK + point), *weights.add(corner * BLOCK + point));
                        let term = weight * *image.at(lane, offset as usize);
                        sums[lane][point] = sums[lane][point] + term.only_if(!weight.is_zero());
                    }
                }
            }
            for lane in 0..N {
                for point in 0..WIDTH {
                    *sampled.at(lane, vector * WIDTH + point) = sums[lane][point];
                }
            }
            (offsets, weights) = (offsets.add(WIDTH), weights.add(WIDTH));
        }
    }
}

#[inline(always)]
fn scaled_sum<T: FloatLane, const N: usize>(mut sums: [T; N], values: [T; N], weight: T) -> [T; N] {
    for lane in 0..N {
        sums[lane] = sums[lane] + weight * values[lane];
    }
    sums
}

/// It adds four lanes apart, so that it is vectorised.
#[inline(always)]
fn dot<T: FloatLane, const N: usize>(mut left: [T; N], right: [T; N]) -> T {
    for lane in 0..N {
        let product = left[lane] * right[lane];
        left[lane % 4] = if lane < 4 { product } else { left[lane % 4] + product };
    }
    let mut sum = left[0];
    for lane in 1..N.min(4) {
        sum = sum + left[lane];
    }
    sum
}
