//! The transform of lines that lie one after another in memory.

use super::{Part, cache::cached, untangle::Untangler};
use crate::{
    Complex,
    device::{FftKind, cpu::runtime::simd::vectorized},
    error::Result,
};
use std::{slice, sync::Arc};
use tenshape_numerics::fft::{ComplexToReal, Fft, RealToComplex};

pub(super) struct LinePlan<T> {
    pub(super) kind: FftKind,
    pub(super) length: usize,
    algorithm: Algorithm<T>,
}

enum Algorithm<T> {
    Complex(Arc<dyn Fft<T>>),
    /// The complex transform has half the length.
    EvenReal(Arc<dyn Fft<T>>, Untangler<T>),
    EvenRealInverse(Arc<dyn Fft<T>>, Untangler<T>),
    OddReal(Box<dyn RealToComplex<T>>),
    OddRealInverse(Box<dyn ComplexToReal<T>>),
}

impl<T: Part> LinePlan<T> {
    pub(super) fn new(kind: FftKind, length: usize) -> Self {
        let complex = |length| T::plan_complex(length, kind.is_inverse());
        let untangler = || Untangler::new(length, kind.is_inverse());
        let algorithm = match (kind, length.is_multiple_of(2)) {
            (FftKind::Complex | FftKind::ComplexInverse, _) => Algorithm::Complex(complex(length)),
            (FftKind::Real, true) => Algorithm::EvenReal(complex(length / 2), untangler()),
            (FftKind::RealInverse, true) => Algorithm::EvenRealInverse(complex(length / 2), untangler()),
            (FftKind::Real, false) => Algorithm::OddReal(T::plan_odd_real(length)),
            (FftKind::RealInverse, false) => Algorithm::OddRealInverse(T::plan_odd_real_inverse(length)),
        };
        Self { kind, length, algorithm }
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
