//! The products of a few rows with keys or values, which are read in place and in their own dtype.

use super::matrix::{Matrix, STRIP};
use crate::{
    device::cpu::{
        kernels::transfer::Tile,
        runtime::{
            half::LoadAs,
            vector::{Vector, VectorKernel, Vectorizable},
        },
    },
    dtype::DType,
};
use half::{bf16, f16};
use std::{marker::PhantomData, ops::Range};

/// So many keys stay in L1 while each row reads them.
pub(super) const RUN_KEYS: usize = 32;

/// One pass over `cache`, which is `[keys, columns]`. If it `MIXES`, it adds `scores @ cache` to `of_rows`, which is
/// `[rows, columns]`. Otherwise it sets `scores` to `of_rows @ cache^T`. It ends by prefetching the start of `next`.
///
/// # Safety
/// All three have these sizes, the rows of `cache` are contiguous, and nothing borrows the elements that it writes.
pub(super) unsafe fn pass<const MIXES: bool>(
    cache: Tile,
    next: Option<Tile>,
    sizes: [usize; 3],
    of_rows: &Matrix,
    scores: &Matrix,
) {
    let (of_rows, scores) = (of_rows.tile(), scores.tile());
    // SAFETY: the caller's promise.
    unsafe {
        match cache.dtype {
            DType::BF16 => f32::run(&Pass::<bf16, MIXES> { cache, next, sizes, of_rows, scores, dtype: PhantomData }),
            DType::F16 => f32::run(&Pass::<f16, MIXES> { cache, next, sizes, of_rows, scores, dtype: PhantomData }),
            _ => f32::run(&Pass::<f32, MIXES> { cache, next, sizes, of_rows, scores, dtype: PhantomData }),
        }
    }
}

struct Pass<T, const MIXES: bool> {
    cache: Tile,
    next: Option<Tile>,
    /// `[rows, keys, columns]`
    sizes: [usize; 3],
    of_rows: Tile,
    scores: Tile,
    dtype: PhantomData<T>,
}

impl<T: LoadAs<f32>, const MIXES: bool> VectorKernel<f32> for Pass<T, MIXES> {
    #[inline(always)]
    unsafe fn run<V: Vector<Element = f32>>(&self) {
        let [rows, keys, columns] = self.sizes;
        for first in (0..keys).step_by(RUN_KEYS) {
            let run = first..keys.min(first + RUN_KEYS);
            let (upcoming, count) = match keys - run.end {
                0 => (self.next, keys.min(RUN_KEYS)),
                left => (Some(self.cache.row(run.end)), left.min(RUN_KEYS)),
            };
            for row in 0..rows {
                // Only the first row waits for memory, which would stand idle during the others.
                if let Some(upcoming) = upcoming.filter(|_| row > 0) {
                    let [start, end] = [row - 1, row].map(|share| share * count / (rows - 1));
                    upcoming.row(start).prefetch([end - start, columns]);
                }
                let [vector, scores] = [self.of_rows, self.scores].map(|matrix| matrix.row(row).start.cast::<f32>());
                // SAFETY: the caller's promise, and the matrices' rows are padded with zeros to whole vectors.
                unsafe {
                    if MIXES {
                        let mut column = 0;
                        while column < columns {
                            column += match columns - column {
                                left if left >= 4 * STRIP && V::LANES == 8 => {
                                    self.mix::<V, 8>(run.clone(), scores, vector, column)
                                }
                                left if left >= 4 * V::LANES => self.mix::<V, 4>(run.clone(), scores, vector, column),
                                _ => self.mix::<V, 1>(run.clone(), scores, vector, column),
                            };
                        }
                    } else {
                        run.clone().step_by(4).for_each(
                            #[inline(always)]
                            |key| self.dots::<V>(key, vector, scores),
                        );
                    }
                }
            }
        }
    }
}

impl<T: LoadAs<f32>, const MIXES: bool> Pass<T, MIXES> {
    #[inline(always)]
    unsafe fn load<V: Vector<Element = f32>>(&self, key: usize, column: usize, lanes: usize) -> V {
        // SAFETY: the caller's promise.
        unsafe {
            let from = self.cache.start.cast::<T>().offset(key as isize * self.cache.strides[0]).add(column);
            if lanes >= V::LANES { T::load(from) } else { T::load_first(from, lanes) }
        }
    }

    /// Scores four keys from `first` on. Past the end it repeats the last key, into the padding of `scores`.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "the loops must unroll completely")]
    unsafe fn dots<V: Vector<Element = f32>>(&self, first: usize, query: *const f32, scores: *mut f32) {
        let [_, keys, columns] = self.sizes;
        // SAFETY: the caller's promise.
        unsafe {
            let (mut sums, whole) = ([V::splat(0.0); 4], columns - columns % V::LANES);
            for column in (0..whole).step_by(V::LANES) {
                for key in 0..4 {
                    let elements = self.load::<V>((first + key).min(keys - 1), column, V::LANES);
                    sums[key] = elements.mul_add(V::load(query.add(column)), sums[key]);
                }
            }
            for key in 0..4 {
                if whole < columns {
                    let elements = self.load::<V>((first + key).min(keys - 1), whole, columns - whole);
                    sums[key] = elements.mul_add(V::load(query.add(whole)), sums[key]);
                }
                *scores.add(first + key) = sums[key].sum();
            }
        }
    }

    /// Adds the weighted values of `keys` to `VECTORS` vectors of `out`, from `column` on. Returns how many columns
    /// that is.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "the loops must unroll completely")]
    unsafe fn mix<V: Vector<Element = f32>, const VECTORS: usize>(
        &self,
        keys: Range<usize>,
        weights: *const f32,
        out: *mut f32,
        column: usize,
    ) -> usize {
        let lanes = if VECTORS == 1 { self.sizes[2] - column } else { V::LANES };
        // SAFETY: the caller's promise.
        unsafe {
            let mut sums = [V::splat(0.0); VECTORS];
            for key in keys {
                let weight = V::splat(*weights.add(key));
                for vector in 0..VECTORS {
                    sums[vector] = self.load::<V>(key, column + vector * V::LANES, lanes).mul_add(weight, sums[vector]);
                }
            }
            for vector in 0..VECTORS {
                let out = out.add(column + vector * V::LANES);
                sums[vector].add(V::load(out)).store(out);
            }
        }
        VECTORS * V::LANES
    }
}
