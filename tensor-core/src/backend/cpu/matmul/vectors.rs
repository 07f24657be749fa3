//! Products taken one row at a time: those with a vector, where packing would cost more than it saves, and those
//! of integers, which the libraries lack.

use super::Product;
use crate::{
    backend::cpu::{
        Shared,
        reduce::{Sum, fold},
        simd::vectorized,
    },
    scalar::Lane,
};
use std::mem::MaybeUninit;

/// Terms are added in blocks of this many, and then the blocks pairwise, so that long sums keep their precision.
const BLOCK: usize = 4096;
/// The columns whose totals are kept at once.
const STRIP: usize = 2048;
/// The rows of a matrix that are read at once. Memory delivers several streams faster than one.
const STREAMS: usize = 4;

/// Whether a product of floats belongs here: one with a vector, or with a few of them that lie along the inner axis.
pub(super) fn suits([m, k, n]: [usize; 3], left_strides: [isize; 2], right_strides: [isize; 2]) -> bool {
    m.min(n) == 1 || (m.min(n) <= 6 && k >= 128 && left_strides[1] == 1 && right_strides[0] == 1)
}

/// # Safety
/// `product` describes valid memory.
pub(super) unsafe fn multiply<T: Lane>(product: Product<T>) {
    // The choice rests on strides alone, which every thread's share has in common.
    let Product { m, k, n, left, right, out } = match (product.left.column_stride, product.right.row_stride) {
        // SAFETY: the caller's promise.
        (1, 1) if product.k > 1 => {
            return unsafe { by_dots(if product.m > product.n { product.transposed() } else { product }) };
        }
        _ if product.right.column_stride == 1 && (product.n > 1 || product.left.row_stride != 1) => product,
        _ if product.left.row_stride == 1 => product.transposed(),
        _ => product,
    };
    assert!(right.column_stride == 1 || n == 1 || k == 1);
    for row in 0..m {
        for column in (0..n).step_by(STRIP) {
            let mut totals = [MaybeUninit::uninit(); STRIP];
            let totals = &mut totals[..STRIP.min(n - column)];
            totals.fill(MaybeUninit::new(T::of(0.0)));
            // SAFETY: the totals were just written, and the strip is inside the matrices.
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

/// For operands that both lie along the inner axis. `right` passes through the cache once.
unsafe fn by_dots<T: Lane>(Product { m, k, n, left, right, out }: Product<T>) {
    let spacing = n / STREAMS;
    // SAFETY: each row and column is contiguous, and inside its matrix.
    unsafe {
        for first in 0..spacing {
            let columns: [usize; STREAMS] = std::array::from_fn(|stream| first + stream * spacing);
            for row in 0..m {
                let totals = dots(left.at(row, 0), columns.map(|column| right.at(0, column)), k);
                columns.into_iter().zip(totals).for_each(|(column, total)| out.at(row, column).write(total));
            }
        }
        for column in spacing * STREAMS..n {
            (0..m).for_each(|row| out.at(row, column).write(dots(left.at(row, 0), [right.at(0, column)], k)[0]));
        }
    }
}

/// The products of one run of `length` elements with each of `N` others.
#[allow(clippy::needless_range_loop, reason = "the loops index several arrays, and must unroll completely")]
unsafe fn dots<T: Lane, const N: usize>(one: *mut T, others: [*mut T; N], length: usize) -> [T; N] {
    const LANES: usize = 32;
    // SAFETY: every position is inside the runs.
    unsafe {
        if length > BLOCK {
            let half = length.next_power_of_two() / 2;
            let (first, second) =
                (dots(one, others, half), dots(one.add(half), others.map(|run| run.add(half)), length - half));
            return std::array::from_fn(|other| first[other] + second[other]);
        }
        vectorized!({
            let (mut totals, whole) = ([T::of(0.0); N], length - length % LANES);
            if whole > 0 {
                let mut lanes = [[T::of(0.0); LANES]; N];
                for start in (0..whole).step_by(LANES) {
                    let values = one.add(start).cast::<[T; LANES]>().read();
                    for other in 0..N {
                        let factors = others[other].add(start).cast::<[T; LANES]>().read();
                        for lane in 0..LANES {
                            lanes[other][lane] = values[lane].mul_add(factors[lane], lanes[other][lane]);
                        }
                    }
                }
                for other in 0..N {
                    totals[other] = fold::<T, Sum>(&lanes[other]);
                }
            }
            for position in whole..length {
                for other in 0..N {
                    totals[other] = (*one.add(position)).mul_add(*others[other].add(position), totals[other]);
                }
            }
            totals
        })
    }
}

/// Adds each row of `right`, times its element of the one row of `left`, to `totals`.
unsafe fn add_scaled_rows<T: Lane>(product: Product<T>, totals: &mut [T]) {
    let Product { k, n, left, right, .. } = product;
    // SAFETY: every position is inside the matrices.
    unsafe {
        if k > BLOCK {
            let half = k.next_power_of_two() / 2;
            let mut second = vec![T::of(0.0); n];
            add_scaled_rows(Product { k: half, ..product }, totals);
            let rest =
                Product { k: k - half, left: left.starting_at(0, half), right: right.starting_at(half, 0), ..product };
            add_scaled_rows(rest, &mut second);
            return totals.iter_mut().zip(second).for_each(|(total, more)| *total = *total + more);
        }
        let row = move |step: usize| (*left.at(0, step), Shared(right.at(step, 0)).read(0, n));
        vectorized!({
            let (totals, spacing) = (&mut totals[..n], k / STREAMS);
            for step in 0..spacing {
                let rows = [row(step), row(step + spacing), row(step + 2 * spacing), row(step + 3 * spacing)];
                for (column, total) in totals.iter_mut().enumerate() {
                    for (factor, values) in rows {
                        *total = values[column].mul_add(factor, *total);
                    }
                }
            }
            for step in spacing * STREAMS..k {
                let (factor, values) = row(step);
                for (total, &value) in totals.iter_mut().zip(values) {
                    *total = value.mul_add(factor, *total);
                }
            }
        });
    }
}
