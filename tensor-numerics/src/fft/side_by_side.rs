//! Transforms four lines at once, one in each lane, for the lengths at which rustfft leaves its vectors mostly empty.
//!
//! The lanes never mix, so a line's result does not depend on its neighbours.

use super::{
    LANES, RealLines,
    quad::Quad,
    stockham::{Samples, Stage},
};
use num_complex::Complex;
use rustfft::{Direction, Fft, FftDirection, FftNum, Length};
use std::mem;

pub(super) struct SideBySide<T> {
    length: usize,
    direction: FftDirection,
    stages: Vec<Stage<T>>,
}

impl<T: FftNum> SideBySide<T> {
    /// Above this, four lines and their scratch space no longer fit in the cache.
    const MAX_LENGTH: usize = 4096;

    /// `None` if it cannot serve this length or this processor.
    pub(super) fn new(length: usize, direction: FftDirection) -> Option<Self> {
        let is_served = length <= Self::MAX_LENGTH && is_x86_feature_detected!("avx2");
        Some(Self { length, direction, stages: is_served.then(|| Stage::all(length, direction))?? })
    }

    /// Whether it is faster than rustfft on complex lines. rustfft has whole vectors for a factor of 8 or 12, or of 6
    /// in `f64`, and kernels of their own for powers of 3 and most lengths up to 12.
    pub(super) fn beats_rustfft(length: usize) -> bool {
        let fills_vectors = length.is_multiple_of(8) || length.is_multiple_of(if size_of::<T>() == 4 { 12 } else { 6 });
        let has_awkward_factor = [5, 7, 11, 13].iter().any(|&factor| length.is_multiple_of(factor));
        has_awkward_factor && !fills_vectors && (length == 10 || length > 12)
    }

    /// Transforms the first half of `scratch`, and returns the half that holds the result.
    #[target_feature(enable = "avx2")]
    fn transform<'a>(&self, scratch: &'a mut [Samples<T>]) -> &'a [Samples<T>] {
        let (mut done, mut spare) = scratch[..2 * self.length].split_at_mut(self.length);
        for stage in &self.stages {
            stage.run(done, spare);
            mem::swap(&mut done, &mut spare);
        }
        done
    }

    #[target_feature(enable = "avx2")]
    fn complex(&self, from: Option<&[Complex<T>]>, to: &mut [Complex<T>], scratch: &mut [Complex<T>]) {
        let (length, scratch) = (self.length, scratch.as_chunks_mut().0);
        for (number, to) in to.chunks_mut(LANES * length).enumerate() {
            let lines = if let Some(from) = from { &from[number * LANES * length..][..to.len()] } else { &*to };
            gather(lines, length, scratch, |sample| sample);
            scatter(self.transform(scratch), to, |bin| bin);
        }
    }

    #[target_feature(enable = "avx2")]
    fn real(&self, signals: &[T], spectra: &mut [Complex<T>], scratch: &mut [Complex<T>]) {
        let (length, bins, scratch) = (self.length, self.length / 2 + 1, scratch.as_chunks_mut().0);
        for (signals, spectra) in signals.chunks(LANES * length).zip(spectra.chunks_mut(LANES * bins)) {
            gather(signals, length, scratch, Complex::from);
            scatter(&self.transform(scratch)[..bins], spectra, |bin| bin);
        }
    }

    #[target_feature(enable = "avx2")]
    fn real_inverse(&self, spectra: &[Complex<T>], signals: &mut [T], scratch: &mut [Complex<T>]) {
        let (length, bins, scratch) = (self.length, self.length / 2 + 1, scratch.as_chunks_mut().0);
        for (spectra, signals) in spectra.chunks(LANES * bins).zip(signals.chunks_mut(LANES * length)) {
            gather(spectra, bins, scratch, |bin| bin);
            scratch[0] = Quad::new(|lane| scratch[0][lane].re.into()).0;
            for bin in bins..length {
                scratch[bin] = Quad(scratch[length - bin]).scaled(Complex::new(T::one(), -T::one())).0;
            }
            scatter(self.transform(scratch), signals, |sample| sample.re);
        }
    }
}

impl<T: FftNum> RealLines<T> for SideBySide<T> {
    fn forward(&self, signals: &[T], spectra: &mut [Complex<T>], scratch: &mut [Complex<T>]) {
        // SAFETY: `new` found AVX2.
        unsafe { self.real(signals, spectra, scratch) }
    }

    fn inverse(&self, spectra: &[Complex<T>], signals: &mut [T], scratch: &mut [Complex<T>]) {
        // SAFETY: `new` found AVX2.
        unsafe { self.real_inverse(spectra, signals, scratch) }
    }

    fn scratch_length(&self) -> usize {
        self.get_inplace_scratch_len()
    }
}

/// Where the line of each lane starts among so many `elements`. The last line also fills any spare lanes.
#[inline(always)]
fn starts(elements: usize, length: usize) -> [usize; LANES] {
    let last = elements.checked_sub(length).expect("there is a line");
    [0, length.min(last), (2 * length).min(last), (3 * length).min(last)]
}

/// Puts up to four `lines` side by side.
#[inline(always)]
fn gather<E: Copy, T: FftNum>(lines: &[E], length: usize, to: &mut [Samples<T>], convert: impl Fn(E) -> Complex<T>) {
    let starts = starts(lines.len(), length);
    for (position, samples) in to[..length].iter_mut().enumerate() {
        for lane in 0..LANES {
            // SAFETY: each start has a whole line after it.
            samples[lane] = convert(unsafe { *lines.get_unchecked(starts[lane] + position) });
        }
    }
}

/// The reverse of [`gather`].
#[inline(always)]
fn scatter<E, T: Copy>(from: &[Samples<T>], lines: &mut [E], convert: impl Fn(Complex<T>) -> E) {
    let starts = starts(lines.len(), from.len());
    for (position, samples) in from.iter().enumerate() {
        for lane in 0..LANES {
            // SAFETY: each start has a whole line after it.
            *unsafe { lines.get_unchecked_mut(starts[lane] + position) } = convert(samples[lane]);
        }
    }
}

impl<T: FftNum> Fft<T> for SideBySide<T> {
    fn process_with_scratch(&self, lines: &mut [Complex<T>], scratch: &mut [Complex<T>]) {
        // SAFETY: `new` found AVX2.
        unsafe { self.complex(None, lines, scratch) }
    }

    fn process_immutable_with_scratch(&self, from: &[Complex<T>], to: &mut [Complex<T>], scratch: &mut [Complex<T>]) {
        // SAFETY: `new` found AVX2.
        unsafe { self.complex(Some(from), to, scratch) }
    }

    fn process_outofplace_with_scratch(
        &self,
        from: &mut [Complex<T>],
        to: &mut [Complex<T>],
        scratch: &mut [Complex<T>],
    ) {
        self.process_immutable_with_scratch(from, to, scratch);
    }

    fn get_inplace_scratch_len(&self) -> usize {
        2 * LANES * self.length
    }

    fn get_immutable_scratch_len(&self) -> usize {
        self.get_inplace_scratch_len()
    }

    fn get_outofplace_scratch_len(&self) -> usize {
        self.get_inplace_scratch_len()
    }
}

impl<T> Length for SideBySide<T> {
    fn len(&self) -> usize {
        self.length
    }
}

impl<T> Direction for SideBySide<T> {
    fn fft_direction(&self) -> FftDirection {
        self.direction
    }
}
