//! Binary search in sorted rows.

use super::{Shared, build};
use crate::{
    device::Array,
    dtype::DType,
    error::Result,
    scalar::{Lane, with_lane},
};
use std::{mem::MaybeUninit, ops::Range};
use tenshape_macros::on_demand;

/// How many searches advance in step, so that their cache misses overlap.
const INTERLEAVED: usize = 16;

/// See [`FastPaths::searchsorted`](crate::device::FastPaths::searchsorted).
#[on_demand]
pub(crate) fn searchsorted(sorted: &Array, values: &Array, right: bool) -> Result<Array> {
    let dtype = sorted.dtype().compute();
    let operands = [&sorted.contiguous_as(dtype)?, &values.contiguous_as(dtype)?];
    let search: unsafe fn(_, _, _, &_) = with_lane!(dtype, T => search::<T>);
    let cost = 4 * (sorted.sizes()[1].ilog2() as usize + 1);
    // SAFETY: `search` writes each element of its range, and the operands are as it needs them.
    unsafe {
        build(*values.sizes(), DType::I64, (values.numel(), cost), |range, out| search(operands, right, range, out))
    }
}

/// Writes the positions of the values in `range` to the same range of `out`.
///
/// # Safety
/// The operands are contiguous matrices of `T` with as many rows, and nothing else uses that range of `out`.
unsafe fn search<T: Lane>([sorted, values]: [&Array; 2], right: bool, mut range: Range<usize>, out: &Shared<i64>) {
    let (length, columns) = (sorted.sizes()[1], values.sizes()[1]);
    let (sorted, values) = (Shared::<T>::start_of(sorted), Shared::<T>::start_of(values));
    while !range.is_empty() {
        let (row, count) = (range.start / columns, INTERLEAVED.min(range.len()).min(columns - range.start % columns));
        // SAFETY: the caller's promise, and these values lie in one row.
        unsafe {
            bisect(
                sorted.read(row * length, length),
                values.read(range.start, count),
                right,
                out.write(range.start, count),
            );
        }
        range.start += count;
    }
}

/// It has no branch on a comparison, which no processor could predict.
fn bisect<T: Lane>(sorted: &[T], values: &[T], right: bool, out: &mut [MaybeUninit<i64>]) {
    let precedes = |element: T, value: T| match right {
        true => element.at_most(value) | value.is_nan(),
        false => !value.at_most(element) & !element.is_nan(),
    };
    let (mut lows, mut length) = ([0; INTERLEAVED], sorted.len());
    while length > 1 {
        let half = length / 2;
        for (low, &value) in lows.iter_mut().zip(values) {
            *low += std::hint::select_unpredictable(precedes(sorted[*low + half - 1], value), half, 0);
        }
        length -= half;
    }
    for (position, slot) in out.iter_mut().enumerate() {
        slot.write(lows[position] as i64 + i64::from(precedes(sorted[lows[position]], values[position])));
    }
}
