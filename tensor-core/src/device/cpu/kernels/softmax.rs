//! Softmax and its logarithm. Long rows are vectorised along the row, and all other shapes across columns.
//!
//! The search for the largest element may skip a NaN, since the sum will be NaN anyway.

use super::{
    Shared, build,
    elementwise::access::AccessPattern,
    reduce::{
        RUN,
        fold::{Fold, MaxOfNumbers, Sum, fold},
    },
};
use crate::{
    device::{
        Array, SoftmaxKind,
        cpu::runtime::{cache::prefetch_burst, simd::vectorized},
    },
    error::Result,
    scalar::{FloatLane, with_lane},
};
use std::{mem::MaybeUninit, ops::Range};

/// Rows shorter than this are transposed into columns, a block at a time.
const SHORT: usize = 48;
/// The columns that are taken at once.
const STRIP: usize = 128;

/// Softmax along the middle axis of `[outer, length, inner]`, which is contiguous and not empty.
pub(crate) fn softmax(kind: SoftmaxKind, x: &Array) -> Result<Array> {
    assert!(x.layout().is_contiguous() && x.numel() > 0);
    match x.sizes()[..] {
        // Too few columns for a vector, so they become rows.
        [outer, length, inner @ 2..16] => {
            let transposed = |x: &Array| x.view(|layout| layout.permute(&[0, 2, 1]));
            let rows = transposed(x).contiguous()?.reshape([outer * inner, length, 1].into_iter().collect())?;
            Ok(transposed(&softmax(kind, &rows)?.reshape([outer, inner, length].into_iter().collect())?))
        }
        _ => with_lane!(x.dtype(), float T => run::<T>(kind, x)),
    }
}

fn run<T: FloatLane>(kind: SoftmaxKind, x: &Array) -> Result<Array> {
    let [outer, length, inner] = x.sizes()[..].try_into().expect("three axes");
    let (input, strips) = (Shared::<T>::start_of(x), inner.div_ceil(STRIP));
    // SAFETY: each unit reads and writes its own row or strip, and together they cover the arrays.
    unsafe {
        build::<T>(*x.sizes(), x.dtype(), (outer * strips, 4 * length * inner.min(STRIP)), |units, out| {
            if inner == 1 && length < SHORT {
                return short_rows(kind, &input, out, units, length);
            }
            for unit in units {
                if inner == 1 {
                    row(kind, input.read(unit * length, length), out.write(unit * length, length));
                } else {
                    let column = unit % strips * STRIP;
                    let start = (unit / strips * length * inner + column) as isize;
                    columns(kind, input.at(start), out.at(start), [length, STRIP.min(inner - column)], inner);
                }
            }
        })
    }
}

/// What to subtract before the exponential. In a masked row of nothing but -∞, anything finite gives zeros.
#[inline(always)]
fn offset<T: FloatLane>(kind: SoftmaxKind, largest: T) -> T {
    T::select((kind == SoftmaxKind::Masked) & largest.equals(T::of(f64::NEG_INFINITY)), T::of(0.0), largest)
}

/// What to do with each exponential, given their `total`: subtract this for a logarithm, or else multiply by it.
#[cfg_attr(not(unoptimized), inline(always))]
fn correction<T: FloatLane>(kind: SoftmaxKind, total: T) -> T {
    if kind == SoftmaxKind::Log { total.log() } else { (T::of(1.0) / total).only_if(!total.is_zero()) }
}

fn row<T: FloatLane>(kind: SoftmaxKind, row: &[T], out: &mut [MaybeUninit<T>]) {
    assert!(row.len() == out.len());
    let ahead = row.len().min(RUN);
    vectorized!(writing out, {
        let largest = offset(kind, fold::<T, MaxOfNumbers>(row));
        let (from, to) = (row.as_ptr(), out.as_mut_ptr().cast::<T>());
        AccessPattern::PREFETCHING.walk::<T, _, true>(
            row.len(),
            0,
            // The next row arrives while the exponentials keep the core busy.
            #[inline(always)]
            |start| {
                prefetch_burst::<true>(from.wrapping_add(start + ahead).cast());
                prefetch_burst::<true>(to.wrapping_add(start + ahead).cast());
            },
            // SAFETY: the position is inside both rows.
            #[inline(always)]
            |start, step| unsafe { *to.add(start + step) = (*from.add(start + step) - largest).exp() },
            #[inline(always)]
            |start, taken| *start += taken,
        );
        // SAFETY: just written.
        let out = unsafe { out.assume_init_mut() };
        let mut total = 0.0;
        for run in out.chunks(RUN) {
            total += fold::<T, Sum>(run).into();
        }
        let correction = correction(kind, T::of(total));
        for (slot, &value) in out.iter_mut().zip(row) {
            *slot = if kind == SoftmaxKind::Log { value - largest - correction } else { *slot * correction };
        }
    });
}

unsafe fn short_rows<T: FloatLane>(
    kind: SoftmaxKind,
    input: &Shared<T>,
    out: &Shared<T>,
    rows: Range<usize>,
    length: usize,
) {
    const AT_ONCE: usize = 64;
    let mut scratch = MaybeUninit::<[[T; SHORT * AT_ONCE]; 2]>::uninit();
    let transposed = scratch.as_mut_ptr().cast::<T>();
    for first in rows.clone().step_by(AT_ONCE) {
        let count = AT_ONCE.min(rows.end - first);
        // SAFETY: these rows are this call's, and each half of the scratch holds them.
        unsafe {
            let (from, to, results) = (
                input.at((first * length) as isize),
                out.at((first * length) as isize),
                transposed.add(SHORT * AT_ONCE),
            );
            for row in 0..count {
                (0..length).for_each(|position| {
                    *transposed.add(position * AT_ONCE + row) = *from.add(row * length + position)
                });
            }
            columns(kind, transposed, results, [length, count], AT_ONCE);
            for row in 0..count {
                (0..length)
                    .for_each(|position| *to.add(row * length + position) = *results.add(position * AT_ONCE + row));
            }
        }
    }
}

/// Softmax down each of `width` columns, whose rows lie `stride` apart in both the input and the output.
#[allow(clippy::needless_range_loop, reason = "the loops index several arrays")]
unsafe fn columns<T: FloatLane>(
    kind: SoftmaxKind,
    from: *mut T,
    to: *mut T,
    [length, width]: [usize; 2],
    stride: usize,
) {
    // SAFETY: the caller's promise, and a row of the output is read only after it is written.
    vectorized!(unsafe {
        let (mut largest, mut totals) = ([T::of(f64::NEG_INFINITY); STRIP], [0.0; STRIP]);
        let (largest, totals) = (&mut largest[..width], &mut totals[..width]);
        for row in 0..length {
            let values = Shared(from).read(row * stride, width);
            for column in 0..width {
                largest[column] = MaxOfNumbers::combine(largest[column], values[column]);
            }
        }
        for largest in &mut *largest {
            *largest = offset(kind, *largest);
        }
        for row in 0..length {
            let (values, slots) = (Shared(from).read(row * stride, width), Shared(to).write(row * stride, width));
            for column in 0..width {
                totals[column] += (*slots[column].write((values[column] - largest[column]).exp())).into();
            }
        }
        let mut corrections = [T::of(0.0); STRIP];
        for (slot, &total) in corrections.iter_mut().zip(&*totals) {
            *slot = correction(kind, T::of(total));
        }
        for row in 0..length {
            let (values, slots) = (Shared(from).read(row * stride, width), Shared(to).write(row * stride, width));
            for column in 0..width {
                let (slot, correction) = (slots[column].assume_init_mut(), corrections[column]);
                *slot = if kind == SoftmaxKind::Log {
                    values[column] - largest[column] - correction
                } else {
                    *slot * correction
                };
            }
        }
    });
}
