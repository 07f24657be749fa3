//! Softmax and its logarithm. Long rows are vectorised along the row, and all other shapes across columns.
//!
//! The search for the largest element may skip a NaN, since the sum will be NaN anyway.

mod gradient;

use super::{
    Shared,
    elementwise::access::AccessPattern,
    lanes::{inlined, write_each},
    reduce::fold::{Fold, MaxOfNumbers, Sum, fold},
    staging::{PIECE, Reader, Writer, pieces},
};
use crate::{
    device::{
        Array, SoftmaxKind,
        cpu::runtime::{cache::prefetch_burst, simd::vectorized, threads},
    },
    error::Result,
    scalar::{FloatLane, with_lane},
};
pub(crate) use gradient::gradient;
use std::{mem::MaybeUninit, ops::Range, slice};
use tenshape_macros::on_demand;

/// Rows shorter than this are transposed into columns, a block at a time.
const SHORT: usize = 48;
/// The columns that are taken at once.
const STRIP: usize = 128;

/// Softmax of each [line](crate::device::lines) of `x`.
#[on_demand(unoptimized)]
pub(crate) fn softmax(kind: SoftmaxKind, x: &Array) -> Result<Array> {
    match x.sizes()[..] {
        // Too few columns for a vector, so they become rows.
        [outer, length, inner @ 2..16] => {
            let transposed = |x: &Array| x.view(|layout| layout.permute(&[0, 2, 1]));
            let rows = transposed(x).contiguous()?.reshape([outer * inner, length, 1].into_iter().collect())?;
            Ok(transposed(&softmax(kind, &rows)?.reshape([outer, inner, length].into_iter().collect())?))
        }
        _ => {
            // SAFETY: the units cover the array.
            let out = unsafe { x.uninit_like()? };
            with_lane!(x.dtype().compute(), float T => run::<T>(kind, x, &out));
            Ok(out)
        }
    }
}

/// An array of lines, cut into the units that threads share: rows if `inner` is 1, and otherwise strips of columns.
#[derive(Clone, Copy)]
struct Units {
    length: usize,
    inner: usize,
    pitch: usize,
}

#[on_demand(unoptimized)]
impl Units {
    /// Calls `work` on ranges that cover the units of `x`.
    fn split(x: &Array, work: &(dyn Fn(Self, Range<usize>) + Sync)) {
        let [outer, length, inner] = x.sizes()[..].try_into().expect("three axes");
        let units = Self { length, inner, pitch: x.pitch() };
        threads::split(outer * inner.div_ceil(STRIP), 4 * length * inner.min(STRIP), &|range| work(units, range));
    }

    /// The start and the width of a strip.
    fn strip(self, unit: usize) -> (usize, usize) {
        let strips = self.inner.div_ceil(STRIP);
        let column = unit % strips * STRIP;
        (unit / strips * self.pitch + column, STRIP.min(self.inner - column))
    }
}

fn run<T: FloatLane>(kind: SoftmaxKind, x: &Array, out: &Array) {
    // SAFETY: each unit reads and writes its own row or strip.
    Units::split(x, &|units @ Units { length, inner, pitch }, range| unsafe {
        let (input, output) = (&mut Reader::<T>::of(x), &mut Writer::<T>::of(out));
        if inner == 1 && length < SHORT {
            return short_rows(kind, input, output, range, units);
        }
        for unit in range {
            if inner == 1 {
                row(kind, input, output, unit * pitch, length);
            } else {
                let (start, width) = units.strip(unit);
                columns(kind, input, output, start, [length, width], inner);
            }
        }
    });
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

/// # Safety
/// The row is inside both arrays, and nothing else uses it in the output.
unsafe fn row<T: FloatLane>(
    kind: SoftmaxKind,
    input: &mut Reader<T>,
    out: &mut Writer<T>,
    first: usize,
    length: usize,
) {
    // SAFETY: the caller's promise, and slots are read only after they are written.
    vectorized!(unsafe {
        let mut largest = T::of(f64::NEG_INFINITY);
        for (start, length) in pieces(length) {
            let values = slice::from_raw_parts(input.read(first + start, length), length);
            largest = MaxOfNumbers::combine(fold::<T, MaxOfNumbers>(values), largest);
        }
        let (largest, mut total) = (offset(kind, largest), 0.0);
        for (start, length) in pieces(length) {
            let (start, slots) = (first + start, out.slots(first + start));
            let next = [input.address(start + length), out.address(start + length)];
            exponentials(input.read(start, length), largest, Shared(slots).write(0, length), next);
            total += fold::<T, Sum>(slice::from_raw_parts(slots, length)).into();
        }
        let (correction, are_kept) = (correction(kind, T::of(total)), out.is_direct() || length <= PIECE);
        for (start, length) in pieces(length) {
            let (x, slots) = (input.read(first + start, length), out.slots(first + start));
            if kind == SoftmaxKind::Log {
                inlined!(write_each(slots, length; |i| *x.add(i) - largest - correction));
            } else {
                if !are_kept {
                    exponentials(x, largest, Shared(slots).write(0, length), [x; 2]);
                }
                inlined!(write_each(slots, length; |i| *slots.add(i) * correction));
            }
            out.flush(first + start, length);
        }
    });
}

/// Fills `out` with `exp(x - largest)`. The pieces at `next` are prefetched while that keeps the core busy.
///
/// # Safety
/// `x` has as many elements as `out`.
unsafe fn exponentials<T: FloatLane>(x: *const T, largest: T, out: &mut [MaybeUninit<T>], next: [*const T; 2]) {
    vectorized!(writing out, {
        let to = out.as_mut_ptr().cast::<T>();
        AccessPattern::PREFETCHING.walk::<T, _, true>(
            out.len(),
            0,
            #[inline(always)]
            |&start| {
                prefetch_burst::<true>(next[0].wrapping_add(start).cast());
                prefetch_burst::<true>(next[1].wrapping_add(start).cast());
            },
            // SAFETY: the position is inside both pieces.
            #[inline(always)]
            |start, step| unsafe { *to.add(start + step) = (*x.add(start + step) - largest).exp() },
            #[inline(always)]
            |start, taken| *start += taken,
        );
    });
}

/// # Safety
/// As for [`row`], for each of `rows`.
unsafe fn short_rows<T: FloatLane>(
    kind: SoftmaxKind,
    input: &mut Reader<T>,
    out: &mut Writer<T>,
    rows: Range<usize>,
    Units { length, pitch, .. }: Units,
) {
    const AT_ONCE: usize = 64;
    let mut scratch = MaybeUninit::<[[T; SHORT * AT_ONCE]; 2]>::uninit();
    let transposed = scratch.as_mut_ptr().cast::<T>();
    let results = transposed.wrapping_add(SHORT * AT_ONCE);
    let rows_per_piece = if pitch == length { PIECE / length } else { 1 };
    for first in rows.clone().step_by(AT_ONCE) {
        let count = AT_ONCE.min(rows.end - first);
        let pieces = || (0..count).step_by(rows_per_piece).map(|row| row..count.min(row + rows_per_piece));
        // SAFETY: the caller's promise, and each half of the scratch holds these rows.
        unsafe {
            for rows in pieces() {
                let from = input.read((first + rows.start) * pitch, rows.len() * length);
                for (number, row) in rows.enumerate() {
                    (0..length).for_each(|i| *transposed.add(i * AT_ONCE + row) = *from.add(number * length + i));
                }
            }
            columns(kind, &mut Reader::direct(transposed), &mut Writer::direct(results), 0, [length, count], AT_ONCE);
            for rows in pieces() {
                let (start, written) = ((first + rows.start) * pitch, rows.len() * length);
                let to = out.slots(start);
                for (number, row) in rows.enumerate() {
                    (0..length).for_each(|i| *to.add(number * length + i) = *results.add(i * AT_ONCE + row));
                }
                out.flush(start, written);
            }
        }
    }
}

/// Softmax down each of `width` columns from `first` on, whose rows lie `stride` apart.
///
/// # Safety
/// As for [`row`], for each of those rows.
#[allow(clippy::needless_range_loop, reason = "the loops index several arrays")]
unsafe fn columns<T: FloatLane>(
    kind: SoftmaxKind,
    input: &mut Reader<T>,
    out: &mut Writer<T>,
    first: usize,
    [length, width]: [usize; 2],
    stride: usize,
) {
    // SAFETY: the caller's promise, and slots are read only after they are written.
    vectorized!(unsafe {
        let (mut largest, mut totals) = ([T::of(f64::NEG_INFINITY); STRIP], [0.0; STRIP]);
        let (largest, totals) = (&mut largest[..width], &mut totals[..width]);
        let starts = (0..length).map(|row| first + row * stride);
        for start in starts.clone() {
            let x = input.read(start, width);
            for column in 0..width {
                largest[column] = MaxOfNumbers::combine(largest[column], *x.add(column));
            }
        }
        for largest in &mut *largest {
            *largest = offset(kind, *largest);
        }
        for start in starts.clone() {
            let (x, slots) = (input.read(start, width), Shared(out.slots(start)).write(0, width));
            for column in 0..width {
                totals[column] += (*slots[column].write((*x.add(column) - largest[column]).exp())).into();
            }
        }
        let mut corrections = [T::of(0.0); STRIP];
        for (slot, &total) in corrections.iter_mut().zip(&*totals) {
            *slot = correction(kind, T::of(total));
        }
        let (largest, corrections) = (largest.as_ptr(), corrections.as_ptr());
        for start in starts {
            let (x, slots) = (input.read(start, width), out.slots(start));
            if kind == SoftmaxKind::Log {
                inlined!(write_each(slots, width; |i| *x.add(i) - *largest.add(i) - *corrections.add(i)));
            } else if out.is_direct() {
                inlined!(write_each(slots, width; |i| *slots.add(i) * *corrections.add(i)));
            } else {
                inlined!(write_each(slots, width; |i| (*x.add(i) - *largest.add(i)).exp() * *corrections.add(i)));
            }
            out.flush(start, width);
        }
    });
}
