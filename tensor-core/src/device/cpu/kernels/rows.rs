//! Kernels that need a whole row at once: scans, argmax and argmin, and sorting.

use super::{
    Shared,
    reduce::fold::{Fold, Max, Min, fold},
    try_build,
};
use crate::{
    device::{Array, Reduction, cpu::runtime::simd::vectorized},
    dtype::{DType, Element, Scalar, with_element},
    error::{Result, try_with_capacity},
    scalar::{Lane, with_lane},
};
use std::{
    mem::MaybeUninit,
    num::Wrapping,
    ops::{Add, Mul, Range},
};

/// The running `reduction` along the last axis.
pub(crate) fn scan(reduction: Reduction, x: &Array) -> Result<Array> {
    let (dtype, length) = (x.dtype(), x.sizes()[x.sizes().len() - 1]);
    // SAFETY: each kernel writes all of its output row, in the type that `dtype` names.
    unsafe {
        match (reduction, dtype) {
            (Reduction::Sum, DType::F32) => each_row(x, dtype, length, 2, |row, out| scan_f32(row, out, 0.0, f64::add)),
            (Reduction::Product, DType::F32) => {
                each_row(x, dtype, length, 2, |row, out| scan_f32(row, out, 1.0, f64::mul))
            }
            (_, DType::F32) => each_row(x, dtype, length, 2, |row, out| scan_row::<f32>(reduction, row, out)),
            (_, DType::F64) => each_row(x, dtype, length, 2, |row, out| scan_row::<f64>(reduction, row, out)),
            (_, DType::I64) => each_row(x, dtype, length, 2, |row, out| scan_row::<Wrapping<i64>>(reduction, row, out)),
            _ => unreachable!("no scan computes in {dtype}"),
        }
    }
}

/// The position of the first maximum or minimum along the last axis, or of the first NaN.
pub(crate) fn arg_extreme(reduction: Reduction, x: &Array) -> Result<Array> {
    // SAFETY: the kernel writes its one `i64`, and `T` is the element type.
    unsafe {
        with_lane!(x.dtype(), T => match reduction {
            Reduction::Max => each_row(x, DType::I64, 1, 1, extreme::<T, Max>),
            _ => each_row(x, DType::I64, 1, 1, extreme::<T, Min>),
        })
    }
}

/// The positions of the elements that a stable sort along the last axis puts at `ranks`. It sorts no others.
pub(crate) fn argsort(x: &Array, ranks: Range<usize>, descending: bool) -> Result<Array> {
    // SAFETY: the kernel writes all of its `i64`s, and `T` is the element type.
    unsafe {
        with_element!(x.dtype(), T => {
            each_row(x, DType::I64, ranks.len(), 32, |row: &[T], out| {
                order(row.iter().map(sort_key), descending, ranks.start, out)
            })
        })
    }
}

/// Turns each row into one of `width` elements of `dtype`, at `cost` simple operations for each element read.
///
/// # Safety
/// `T` and `U` are the element types, and `kernel` writes every element unless it fails.
unsafe fn each_row<T, U>(
    x: &Array,
    dtype: DType,
    width: usize,
    cost: usize,
    kernel: impl Fn(&[T], &mut [MaybeUninit<U>]) -> Result<()> + Sync,
) -> Result<Array> {
    assert!(x.layout().is_contiguous() && x.numel() > 0);
    let mut sizes = *x.sizes();
    let length = std::mem::replace(&mut sizes[x.sizes().len() - 1], width);
    let input = Shared::start_of(x);
    // SAFETY: rows do not overlap.
    unsafe {
        try_build(sizes, dtype, (x.numel() / length, length * cost), |mut rows, out| {
            rows.try_for_each(|row| kernel(input.read(row * length, length), out.write(row * width, width)))
        })
    }
}

fn scan_row<T: Lane>(reduction: Reduction, row: &[T], out: &mut [MaybeUninit<T>]) -> Result<()> {
    let mut total = match reduction {
        Reduction::Sum => T::of(0.0),
        Reduction::Product => T::of(1.0),
        Reduction::Max | Reduction::Min => row[0],
    };
    for (slot, &value) in out.iter_mut().zip(row) {
        total = *slot.write(match reduction {
            Reduction::Sum => total + value,
            Reduction::Product => total * value,
            Reduction::Max => total.maximum(value),
            Reduction::Min => total.minimum(value),
        });
    }
    Ok(())
}

/// The total is kept in `f64`, as in PyTorch. An `f32` sum would stall at 2^24.
fn scan_f32(
    row: &[f32],
    out: &mut [MaybeUninit<f32>],
    mut total: f64,
    combine: impl Fn(f64, f64) -> f64,
) -> Result<()> {
    for (slot, &value) in out.iter_mut().zip(row) {
        total = combine(total, value.into());
        slot.write(total as f32);
    }
    Ok(())
}

/// Finds the best run with vector instructions, and only then the position inside it.
fn extreme<T: Lane, F: Fold>(row: &[T], out: &mut [MaybeUninit<i64>]) -> Result<()> {
    const SEARCHED: usize = 256;
    let same = |a: T, b: T| a.equals(b) || (a.is_nan() && b.is_nan());
    let (best, start) = vectorized!({
        let (mut best, mut start) = (row[0], 0);
        for (number, run) in row.chunks(SEARCHED).enumerate() {
            let better = F::combine(best, fold::<T, F>(run));
            if !same(better, best) {
                (best, start) = (better, number * SEARCHED);
            }
        }
        (best, start)
    });
    let position = row[start..].iter().position(|&value| same(value, best)).expect("the extreme is in its run");
    out[0].write((start + position) as i64);
    Ok(())
}

/// A number that orders as the element does, with every NaN last and both zeros equal.
#[inline]
fn sort_key<T: Element>(value: &T) -> u64 {
    const SIGN: u64 = 1 << 63;
    match (*value).into() {
        Scalar::Float(value) if value.is_nan() => u64::MAX,
        Scalar::Float(value) => {
            // Without a branch on the sign, which no processor could predict. Adding 0 turns -0 into 0.
            let bits = (value + 0.0).to_bits();
            bits ^ ((bits.cast_signed() >> 63).cast_unsigned() | SIGN)
        }
        integer => integer.to::<i64>() as u64 ^ SIGN,
    }
}

fn order(
    keys: impl ExactSizeIterator<Item = u64>,
    descending: bool,
    skipped: usize,
    out: &mut [MaybeUninit<i64>],
) -> Result<()> {
    // With its position in the low half, no two entries are equal, so an unstable sort gives the stable order.
    let wanted = skipped + out.len();
    let room = keys.len().min(2 * wanted + 32);
    let mut entries: Vec<u128> = try_with_capacity(room)?;
    let mut bound = u128::MAX;
    for (position, key) in keys.enumerate() {
        let entry = u128::from(if descending { !key } else { key }) << 64 | position as u128;
        if entry < bound {
            // Of a few wanted from many, most are turned away by the best that has had to go.
            if entries.len() == room {
                bound = *entries.select_nth_unstable(wanted).1;
                entries.truncate(wanted);
            }
            entries.push(entry);
        }
    }
    if wanted < entries.len() {
        entries.select_nth_unstable(wanted);
        entries.truncate(wanted);
    }
    if skipped > 0 {
        entries.select_nth_unstable(skipped);
    }
    entries[skipped..].sort_unstable();
    for (slot, &entry) in out.iter_mut().zip(&entries[skipped..]) {
        slot.write(entry as i64);
    }
    Ok(())
}
