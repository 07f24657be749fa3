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

/// Terms are added in blocks of this many, and then the blocks pairwise, so that long sums keep their precision.
const BLOCK: usize = 4096;
/// The columns whose totals are kept at once.
const STRIP: usize = 1024;

/// # Safety
/// `product` describes valid memory.
pub(super) unsafe fn multiply<T: Lane>(product: Product<T>) {
    // The choice rests on strides alone, which every thread's share has in common.
    let Product { m, k, n, left, right, out } = match (product.left.column_stride, product.right.row_stride) {
        (1, 1) if product.k > 1 => {
            return (0..product.m * product.n).for_each(|position| {
                let (row, column) = (position / product.n, position % product.n);
                // SAFETY: the row and the column are contiguous, and inside their matrices.
                unsafe {
                    let [row_values, column_values] = [product.left.at(row, 0), product.right.at(0, column)]
                        .map(|start| Shared(start).read(0, product.k));
                    product.out.at(row, column).write(dot(row_values, column_values));
                }
            });
        }
        _ if product.right.column_stride == 1 && (product.n > 1 || product.left.row_stride != 1) => product,
        _ if product.left.row_stride == 1 => product.transposed(),
        _ => product,
    };
    assert!(right.column_stride == 1 || n == 1 || k == 1);
    for row in 0..m {
        for column in (0..n).step_by(STRIP) {
            let mut totals = [T::of(0.0); STRIP];
            let totals = &mut totals[..STRIP.min(n - column)];
            // SAFETY: the strip is inside the matrices.
            unsafe {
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

fn dot<T: Lane>(left: &[T], right: &[T]) -> T {
    const LANES: usize = 32;
    if left.len() > BLOCK {
        let half = left.len().next_power_of_two() / 2;
        return dot(&left[..half], &right[..half]) + dot(&left[half..], &right[half..]);
    }
    vectorized!({
        let ((left, left_rest), (right, right_rest)) = (left.as_chunks::<LANES>(), right.as_chunks::<LANES>());
        let mut total = T::of(0.0);
        if !left.is_empty() {
            let mut lanes = [T::of(0.0); LANES];
            for (left, right) in left.iter().zip(right) {
                for lane in 0..LANES {
                    lanes[lane] = left[lane].mul_add(right[lane], lanes[lane]);
                }
            }
            total = fold::<T, Sum>(&lanes);
        }
        for (&left, &right) in left_rest.iter().zip(right_rest) {
            total = left.mul_add(right, total);
        }
        total
    })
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
        vectorized!(for step in 0..k {
            let factor = *left.at(0, step);
            for (total, &value) in totals.iter_mut().zip(Shared(right.at(step, 0)).read(0, n)) {
                *total = value.mul_add(factor, *total);
            }
        });
    }
}
