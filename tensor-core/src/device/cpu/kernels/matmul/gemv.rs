//! Matrix-vector products, and products that are computed as several of them: those with very few rows or columns,
//! and those of integers. Nothing is packed.

use super::{Matrix, Product};
use crate::{
    device::cpu::runtime::{
        cache::{LINE, prefetch},
        half::LoadAs,
        simd::InstructionSet,
        vector::{Vector, VectorKernel, Vectorizable},
    },
    scalar::Lane,
};
use std::mem::MaybeUninit;

/// Terms are added in blocks of this many, and then the blocks pairwise, so that long sums keep their precision.
const SUM_BLOCK: usize = 4096;
/// The most output columns that are accumulated at once, on the stack.
const MAX_COLUMNS: usize = 2048;
/// The rows of a matrix that are read at once. Memory delivers several streams faster than one.
const STREAMS: usize = 4;

/// Whether to use this module for a float product: one operand is a vector, or a few vectors and `k` is contiguous.
pub(super) fn suits([m, k, n]: [usize; 3], left_strides: [isize; 2], right_strides: [isize; 2]) -> bool {
    let few = m.min(n);
    few == 1 || (few <= 12 && k >= 32 * few.max(4) && left_strides[1] == 1 && right_strides[0] == 1)
}

/// # Safety
/// `product` describes valid memory.
pub(super) unsafe fn multiply<T: Vectorizable>(product: Product<T>) {
    // The order of each sum depends on the strides alone, which are the same however threads split the work.
    let Product { m, n, left, right, .. } = product;
    let transposes = match is_k_contiguous(&product) {
        true => m > n,
        false => left.row_stride == 1 && (right.column_stride != 1 || n == 1),
    };
    // SAFETY: the caller's promise.
    unsafe { by_rows(if transposes { product.transposed() } else { product }) }
}

/// Whether `k` is the contiguous axis of both operands, so that each output is a dot product of two slices.
fn is_k_contiguous<T, Right>(product: &Product<T, Right>) -> bool {
    product.k > 1 && product.left.column_stride == 1 && product.right.row_stride == 1
}

/// Passes over `right` for each row of `left`, or for a few at once.
///
/// # Safety
/// `product` describes valid memory.
pub(super) unsafe fn by_rows<T: Vectorizable, Right: LoadAs<T>>(product: Product<T, Right>) {
    if is_k_contiguous(&product) {
        // SAFETY: the caller's promise.
        return unsafe { by_dots(product) };
    }
    let Product { m, k, n, left, right, out } = product;
    assert!(right.column_stride == 1 || n == 1 || k == 1);
    for row in 0..m {
        for column in (0..n).step_by(MAX_COLUMNS) {
            let mut totals = [MaybeUninit::uninit(); MAX_COLUMNS];
            let totals = &mut totals[..MAX_COLUMNS.min(n - column)];
            totals.fill(MaybeUninit::new(T::of(0.0)));
            // SAFETY: the totals were just written, and these columns are inside the matrices.
            unsafe {
                let totals = totals.assume_init_mut();
                add_scaled_rows(
                    Product {
                        m: 1,
                        k,
                        n: totals.len(),
                        left: left.starting_at(row, 0),
                        right: right.starting_at(0, column),
                        out,
                    },
                    totals,
                );
                totals.iter().enumerate().for_each(|(step, &total)| out.at(row, column + step).write(total));
            }
        }
    }
}

/// Whether to prefetch at this `position` of a row. NEON's vectors are so short that once for each would crowd out the
/// loads, so there it is once for each cache line.
#[inline(always)]
fn should_prefetch<V: Vector, Right>(position: usize) -> bool {
    !matches!(V::SET, InstructionSet::Neon) || position.is_multiple_of(LINE / size_of::<Right>())
}

/// A product in which `k` is contiguous, as dot products. `right` is read from memory once.
struct Dots<T, Right>(Product<T, Right>);

impl<T: Lane, Right: LoadAs<T>> VectorKernel<T> for Dots<T, Right> {
    #[inline(always)]
    unsafe fn run<V: Vector<Element = T>>(&self) {
        let Product { m, n, .. } = self.0;
        let spacing = n.div_ceil(STREAMS);
        for first in 0..spacing {
            // Past the last column, streams repeat it.
            let columns = [0, 1, 2, 3].map(|stream| (first + stream * spacing).min(n - 1));
            let mut row = 0;
            while row < m {
                // SAFETY: the caller's promise. The sums fit in the registers.
                row += unsafe {
                    match m - row {
                        1 => self.block::<V, 1>(row, columns),
                        4.. if const { V::SET.registers() == 32 } => self.block::<V, 4>(row, columns),
                        _ => self.block::<V, 2>(row, columns),
                    }
                };
            }
        }
    }
}

impl<T: Lane, Right: LoadAs<T>> Dots<T, Right> {
    /// Computes `columns` of the rows from `top` on, and returns how many rows that was.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "the loops index several arrays, and must unroll completely")]
    unsafe fn block<V: Vector<Element = T>, const ROWS: usize>(&self, top: usize, columns: [usize; STREAMS]) -> usize {
        let Product { k, left, right, out, .. } = self.0;
        let (streams, whole) = (columns.map(|column| right.at(0, column)), k - k % V::LANES);
        // SAFETY: each row and column is contiguous, and every position is inside it.
        unsafe {
            let zeros = [[V::splat(T::of(0.0)); STREAMS]; ROWS];
            // Blocks are summed apart, so that long sums keep their precision.
            let mut totals = zeros;
            for block in (0..whole).step_by(SUM_BLOCK) {
                let (mut sums, mut start) = (zeros, block);
                while start < whole.min(block + SUM_BLOCK) {
                    for stream in 0..STREAMS {
                        if should_prefetch::<V, Right>(start) {
                            prefetch::<true>(streams[stream].add(start).cast::<u8>().wrapping_add(1024));
                        }
                        let values: V = Right::load(streams[stream].add(start));
                        for row in 0..ROWS {
                            sums[row][stream] =
                                V::load(left.at(top + row, 0).add(start)).mul_add(values, sums[row][stream]);
                        }
                    }
                    start += V::LANES;
                }
                for row in 0..ROWS {
                    for stream in 0..STREAMS {
                        totals[row][stream] = totals[row][stream].add(sums[row][stream]);
                    }
                }
            }
            for row in 0..ROWS {
                for stream in 0..STREAMS {
                    let mut total = totals[row][stream];
                    if whole < k {
                        let mask = V::mask(k - whole);
                        let values = Right::load_first(streams[stream].add(whole), k - whole);
                        total = V::load_masked(left.at(top + row, 0).add(whole), mask).mul_add(values, total);
                    }
                    out.at(top + row, columns[stream]).write(total.sum());
                }
            }
        }
        ROWS
    }
}

/// Runs [`Dots`]. A very long `k` is summed pairwise, by halves.
unsafe fn by_dots<T: Vectorizable, Right: LoadAs<T>>(product: Product<T, Right>) {
    let Product { m, k, n, left, right, out } = product;
    // SAFETY: the caller's promise, and `second` holds an output.
    unsafe {
        if k <= SUM_BLOCK * 256 {
            return T::run(&Dots(product));
        }
        let (half, mut second) = (k.next_power_of_two() / 2, vec![T::of(0.0); m * n]);
        by_dots(Product { k: half, ..product });
        let rest = Matrix::with_width(second.as_mut_ptr(), n);
        by_dots(Product {
            m,
            k: k - half,
            n,
            left: left.starting_at(0, half),
            right: right.starting_at(half, 0),
            out: rest,
        });
        for (position, more) in second.into_iter().enumerate() {
            let total = out.at(position / n, position % n);
            *total = *total + more;
        }
    }
}

/// Adds each row of `right`, times its element of the one row of `left`, to `totals`.
unsafe fn add_scaled_rows<T: Vectorizable, Right: LoadAs<T>>(product: Product<T, Right>, totals: &mut [T]) {
    let Product { k, n, left, right, .. } = product;
    // SAFETY: every position is inside the matrices.
    unsafe {
        if k > SUM_BLOCK {
            let half = k.next_power_of_two() / 2;
            let mut second = vec![T::of(0.0); n];
            add_scaled_rows(Product { k: half, ..product }, totals);
            let rest =
                Product { k: k - half, left: left.starting_at(0, half), right: right.starting_at(half, 0), ..product };
            add_scaled_rows(rest, &mut second);
            return totals.iter_mut().zip(second).for_each(|(total, more)| *total = *total + more);
        }
        T::run(&ScaledRows(product, totals.as_mut_ptr()));
    }
}

/// The loop of [`add_scaled_rows`].
struct ScaledRows<T, Right>(Product<T, Right>, *mut T);

impl<T: Lane, Right: LoadAs<T>> VectorKernel<T> for ScaledRows<T, Right> {
    #[inline(always)]
    unsafe fn run<V: Vector<Element = T>>(&self) {
        let (k, spacing) = (self.0.k, self.0.k / STREAMS);
        // SAFETY: the caller's promise, and each row is inside the matrix.
        unsafe {
            for row in 0..spacing {
                self.add::<V, STREAMS>([row, row + spacing, row + 2 * spacing, row + 3 * spacing]);
            }
            for row in spacing * STREAMS..k {
                self.add::<V, 1>([row]);
            }
        }
    }
}

impl<T: Lane, Right: LoadAs<T>> ScaledRows<T, Right> {
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "the loops index several arrays, and must unroll completely")]
    unsafe fn add<V: Vector<Element = T>, const N: usize>(&self, rows: [usize; N]) {
        const AHEAD: usize = 192;
        let Self(Product { n, left, right, .. }, totals) = *self;
        let (starts, whole) = (rows.map(|row| right.at(row, 0)), n - n % V::LANES);
        // SAFETY: the caller's promise.
        unsafe {
            let mut factors = [V::splat(T::of(0.0)); N];
            for stream in 0..N {
                factors[stream] = V::splat(*left.at(0, rows[stream]));
            }
            for column in (0..whole).step_by(V::LANES) {
                let mut total = V::load(totals.add(column));
                for stream in 0..N {
                    // A thread reads only part of each row, and the hardware prefetcher misses the jump to the next.
                    let ahead = if column + AHEAD < n {
                        AHEAD as isize
                    } else {
                        right.row_stride + AHEAD as isize - n as isize
                    };
                    if should_prefetch::<V, Right>(column) {
                        prefetch::<true>(starts[stream].add(column).wrapping_offset(ahead).cast());
                    }
                    total = Right::load::<V>(starts[stream].add(column)).mul_add(factors[stream], total);
                }
                total.store(totals.add(column));
            }
            if whole < n {
                let mask = V::mask(n - whole);
                let mut total = V::load_masked(totals.add(whole), mask);
                for stream in 0..N {
                    total =
                        Right::load_first::<V>(starts[stream].add(whole), n - whole).mul_add(factors[stream], total);
                }
                total.store_masked(totals.add(whole), mask);
            }
        }
    }
}
