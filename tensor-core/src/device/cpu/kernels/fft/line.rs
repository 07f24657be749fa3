//! The transform of lines that lie one after another in memory.

use super::{Part, cache::cached, untangle::Untangler};
use crate::{
    Complex,
    device::{FftKind, cpu::runtime::simd::vectorized},
    error::Result,
};
use std::{slice, sync::Arc};
use tenshape_numerics::fft::{ComplexToReal, Fft, LANES, RealLines, RealToComplex};

pub(super) struct LinePlan<T> {
    pub(super) kind: FftKind,
    pub(super) length: usize,
    /// It wastes work on a count of lines that is no multiple of this.
    pub(super) lines_at_once: usize,
    algorithm: Algorithm<T>,
    /// A faster plan for enough lines to fill its lanes.
    side_by_side: Option<Box<Self>>,
}

enum Algorithm<T> {
    Complex(Arc<dyn Fft<T>>),
    /// The complex transform has half the length.
    EvenReal(Arc<dyn Fft<T>>, Untangler<T>),
    EvenRealInverse(Arc<dyn Fft<T>>, Untangler<T>),
    OddReal(Box<dyn RealToComplex<T>>),
    OddRealInverse(Box<dyn ComplexToReal<T>>),
    OddRealSideBySide(Box<dyn RealLines<T>>),
}

impl<T: Part> Algorithm<T> {
    fn line_by_line(kind: FftKind, length: usize) -> Self {
        match (kind, length.is_multiple_of(2)) {
            (FftKind::Real, false) => Self::OddReal(T::plan_odd_real(length)),
            (FftKind::RealInverse, false) => Self::OddRealInverse(T::plan_odd_real_inverse(length)),
            _ => Self::around(T::plan_complex(complex_length(kind, length), kind.is_inverse()), kind, length),
        }
    }

    fn side_by_side(kind: FftKind, length: usize) -> Option<Self> {
        Some(match (kind, length.is_multiple_of(2)) {
            (FftKind::Real | FftKind::RealInverse, false) => {
                Self::OddRealSideBySide(T::plan_real_side_by_side(length, kind.is_inverse())?)
            }
            _ => Self::around(T::plan_side_by_side(complex_length(kind, length), kind.is_inverse())?, kind, length),
        })
    }

    fn around(complex: Arc<dyn Fft<T>>, kind: FftKind, length: usize) -> Self {
        match kind {
            FftKind::Complex | FftKind::ComplexInverse => Self::Complex(complex),
            FftKind::Real => Self::EvenReal(complex, Untangler::new(length, false)),
            FftKind::RealInverse => Self::EvenRealInverse(complex, Untangler::new(length, true)),
        }
    }
}

/// The length of the complex transform within one that is complex itself, or real and even.
fn complex_length(kind: FftKind, length: usize) -> usize {
    if matches!(kind, FftKind::Real | FftKind::RealInverse) { length / 2 } else { length }
}

impl<T: Part> LinePlan<T> {
    pub(super) fn new(kind: FftKind, length: usize) -> Self {
        let plan =
            |algorithm, lines_at_once, side_by_side| Self { kind, length, lines_at_once, algorithm, side_by_side };
        let side_by_side = Algorithm::side_by_side(kind, length).map(|algorithm| plan(algorithm, LANES, None).into());
        plan(Algorithm::line_by_line(kind, length), 1, side_by_side)
    }

    /// The faster plan for so many `lines`.
    pub(super) fn for_lines(&self, lines: usize) -> &Self {
        self.side_by_side.as_deref().filter(|plan| lines >= plan.lines_at_once).unwrap_or(self)
    }

    pub(super) fn cached(kind: FftKind, length: usize) -> Result<Arc<Self>> {
        cached(kind, length, length, || Self::new(kind, length))
    }

    /// Whether the input of [`run`](Self::run) may be its output.
    pub(super) fn works_in_place(&self) -> bool {
        matches!(self.algorithm, Algorithm::Complex(_))
    }

    /// The length of the scratch space for so many `lines`.
    pub(super) fn scratch_length(&self, lines: usize) -> usize {
        let bins = self.length / 2 + 1;
        match &self.algorithm {
            Algorithm::Complex(fft) => fft.get_inplace_scratch_len().max(fft.get_immutable_scratch_len()),
            Algorithm::EvenReal(fft, _) => lines * fft.len() + fft.get_immutable_scratch_len(),
            Algorithm::EvenRealInverse(fft, _) => fft.get_inplace_scratch_len(),
            Algorithm::OddReal(fft) => bins + fft.get_scratch_len(),
            Algorithm::OddRealInverse(fft) => bins + fft.get_scratch_len(),
            Algorithm::OddRealSideBySide(fft) => fft.scratch_length(),
        }
    }

    /// Transforms so many `lines`, and multiplies them by `scale`.
    ///
    /// # Safety
    /// `from` holds the lines, and `to` has room for their transforms and is this call's alone. They do not overlap,
    /// unless they are equal and the plan [works in place](Self::works_in_place).
    pub(super) unsafe fn run(&self, from: *mut T, to: *mut T, lines: usize, scale: T, scratch: &mut [Complex<T>]) {
        let (length, half, bins) = (self.length, self.length / 2, self.length / 2 + 1);
        let (complex_from, complex_to) = (from.cast::<Complex<T>>(), to.cast::<Complex<T>>());
        // SAFETY: the caller's promise. No part of `to` is borrowed before it has been written.
        unsafe {
            match &self.algorithm {
                Algorithm::Complex(fft) => {
                    let count = lines * length;
                    if from == to {
                        fft.process_with_scratch(slice::from_raw_parts_mut(complex_to, count), scratch);
                    } else {
                        let input = slice::from_raw_parts(complex_from, count);
                        fft.process_immutable_with_scratch(input, zeroed(complex_to, count), scratch);
                    }
                    multiply(slice::from_raw_parts_mut(to, 2 * count), scale);
                }
                Algorithm::EvenReal(fft, untangler) => {
                    let (spectra, scratch) = scratch.split_at_mut(lines * half);
                    fft.process_immutable_with_scratch(
                        slice::from_raw_parts(complex_from, lines * half),
                        spectra,
                        scratch,
                    );
                    untangler.run((spectra.as_mut_ptr(), half), (complex_to, bins), lines, 0..untangler.pairs(), scale);
                }
                Algorithm::EvenRealInverse(fft, untangler) => {
                    untangler.run((complex_from, bins), (complex_to, half), lines, 0..untangler.pairs(), scale);
                    fft.process_with_scratch(slice::from_raw_parts_mut(complex_to, lines * half), scratch);
                }
                // realfft may overwrite its input, so it is given a copy.
                Algorithm::OddReal(fft) => {
                    let (copy, scratch) = scratch.split_at_mut(bins);
                    let copy = slice::from_raw_parts_mut(copy.as_mut_ptr().cast::<T>(), length);
                    for line in 0..lines {
                        copy.copy_from_slice(slice::from_raw_parts(from.add(line * length), length));
                        let spectrum = zeroed(complex_to.add(line * bins), bins);
                        fft.process_with_scratch(copy, spectrum, scratch).expect("the lengths are the plan's");
                    }
                    multiply(slice::from_raw_parts_mut(to, 2 * lines * bins), scale);
                }
                Algorithm::OddRealInverse(fft) => {
                    let (copy, scratch) = scratch.split_at_mut(bins);
                    for line in 0..lines {
                        copy.copy_from_slice(slice::from_raw_parts(complex_from.add(line * bins), bins));
                        copy[0].im = T::of(0.0);
                        let signal = zeroed(to.add(line * length), length);
                        fft.process_with_scratch(copy, signal, scratch).expect("the first bin is real");
                    }
                    multiply(slice::from_raw_parts_mut(to, lines * length), scale);
                }
                Algorithm::OddRealSideBySide(fft) if self.kind.is_inverse() => {
                    let signals = zeroed(to, lines * length);
                    fft.inverse(slice::from_raw_parts(complex_from, lines * bins), signals, scratch);
                    multiply(signals, scale);
                }
                Algorithm::OddRealSideBySide(fft) => {
                    fft.forward(slice::from_raw_parts(from, lines * length), zeroed(complex_to, lines * bins), scratch);
                    multiply(slice::from_raw_parts_mut(to, 2 * lines * bins), scale);
                }
            }
        }
    }
}

/// Initialises memory, so that rustfft can borrow it.
///
/// # Safety
/// `E` is a real or complex float, and nothing else uses that memory while the slice lives.
pub(super) unsafe fn zeroed<'a, E>(start: *mut E, length: usize) -> &'a mut [E] {
    // SAFETY: the caller's promise.
    unsafe {
        start.write_bytes(0, length);
        slice::from_raw_parts_mut(start, length)
    }
}

fn multiply<T: Part>(parts: &mut [T], scale: T) {
    if Into::<f64>::into(scale) != 1.0 {
        vectorized!(writing parts, parts.iter_mut().for_each(|part| *part = *part * scale));
    }
}
