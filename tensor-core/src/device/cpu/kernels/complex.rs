//! The cheapest ops on contiguous complex numbers, for which taking the parts apart would cost more than the op.
//!
//! Memory limits them, so they have only portable loops.

use super::Shared;
use crate::{
    device::{Array, ComplexMap, Device, Input, Offer, cpu::runtime::threads},
    layout::{Layout, Sizes},
    scalar::{Number, with_lane},
};

/// A second operand of one element is repeated up to this length.
const RUN: usize = 1024;
/// A second operand that repeats more often than this gives runs too short to vectorise.
const MIN_PERIOD: usize = 16;

/// It declines unless both are contiguous, and `other` has one element or the last sizes of `x`.
pub(crate) fn map(op: ComplexMap, x: &mut Array, other: &Array) -> Offer {
    let (count, is_single) = (x.numel(), other.numel() == 1 && other.sizes().len() <= x.sizes().len());
    let repeats = x.sizes().ends_with(other.sizes()) && other.numel() >= MIN_PERIOD.min(count);
    if count == 0 || !(is_single || repeats) || !x.layout().is_contiguous() || !other.layout().is_contiguous() {
        return Ok(None);
    }
    let other = match is_single {
        true => {
            let (run, single) = (Sizes::from_iter([RUN.min(count)]), other.reshape(Sizes::new())?);
            Array::filled(Input::Array(&single), Layout::contiguous(run), other.dtype(), Device::Cpu)?
        }
        false => other.clone(),
    };
    let out = match x.is_writable() {
        true => x.clone(),
        // SAFETY: the runs below cover it.
        false => unsafe { Array::uninit(x.layout().packed(), x.dtype(), Device::Cpu)? },
    };
    let (x, period) = (&*x, other.numel());
    threads::split(count, 2, &|range| {
        let mut at = range.start;
        while at < range.end {
            let (phase, length) = (at % period, (period - at % period).min(range.end - at));
            // SAFETY: the run lies in all three arrays, and no other thread has its part of `out`.
            with_lane!(x.dtype().to_real(), float T => unsafe {
                let [x, out] = [x, &out].map(|array| Shared::<[T; 2]>::start_of(array).at(at as isize));
                run(op, x, other.start().add(phase * other.dtype().itemsize()), out, length)
            });
            at += length;
        }
    });
    Ok(Some(out))
}

/// The roundings are those of the formulas in `scalar::complex`.
///
/// # Safety
/// Each pointer has `length` elements. `out` may be `x`, and overlaps nothing else.
unsafe fn run<T: Number>(op: ComplexMap, x: *const [T; 2], other: *const u8, out: *mut [T; 2], length: usize) {
    macro_rules! each {
        (|$re:ident, $im:ident, $at:ident| $value:expr) => {{
            let mut $at = 0;
            while $at < length {
                let [$re, $im] = *x.add($at);
                out.add($at).write($value);
                $at += 1;
            }
        }};
    }
    let sign = T::of(if op == ComplexMap::MulConj { -1.0 } else { 1.0 });
    // SAFETY: the caller's promise.
    unsafe {
        match op {
            ComplexMap::Conj => each!(|re, im, at| [re, -im]),
            ComplexMap::Scale => each!(|re, im, at| {
                let factor = *other.cast::<T>().add(at);
                [re * factor, im * factor]
            }),
            ComplexMap::Mul | ComplexMap::MulConj => each!(|re, im, at| {
                let [real, imaginary] = *other.cast::<[T; 2]>().add(at);
                [re * real - im * (sign * imaginary), re * (sign * imaginary) + im * real]
            }),
        }
    }
}
