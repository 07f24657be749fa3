//! Turns a complex transform of half the length into a real one.
//!
//! `n` real samples are read as `h = n / 2` complex ones, whose spectrum is `Z`. With `c` the conjugate of `Z[h - k]`,
//! the real signal's bin `k` is `c + A[k] * (Z[k] - c)`, where `A[k] = (1 - i * exp(-2πi * k / n)) / 2`. The same
//! formula with the conjugate of `A` leads back. realfft does this too, but its loop takes as long as the transform.

use super::{
    Part,
    lanes::{PARTS, Signs},
};
use crate::{Complex, device::cpu::runtime::simd::vectorized};
use std::{f64::consts::FRAC_PI_2, ops::Range};

pub(super) struct Untangler<T> {
    /// `A`, or its conjugate, for the lower bin of each pair.
    weights: Vec<Complex<T>>,
    half: usize,
    is_inverse: bool,
}

/// Contiguous lines: where the first starts, and how far apart they are.
pub(super) type Lines<T> = (*mut Complex<T>, usize);

impl<T: Part> Untangler<T> {
    pub(super) fn new(length: usize, is_inverse: bool) -> Self {
        let weight = |bin: usize| {
            // Measured from the middle bin, where it is then exact.
            let (sin, cos) = libm::sincos(FRAC_PI_2 * (length - 4 * bin) as f64 / length as f64);
            Complex::new(T::of((1.0 - cos) / 2.0), T::of(if is_inverse { sin } else { -sin } / 2.0))
        };
        Self { weights: (0..=length / 4).map(weight).collect(), half: length / 2, is_inverse }
    }

    /// The number of pairs of bins. Pair `k` holds the bins `k` and `h - k`.
    pub(super) fn pairs(&self) -> usize {
        self.weights.len()
    }

    /// Writes a range of `pairs`, which is not empty, for so many `lines`. `Z` has `h` bins, and the real signal one more.
    ///
    /// # Safety
    /// `from` is readable and `to` is writable at those bins, and they are the same lines or do not overlap.
    pub(super) unsafe fn run(&self, from: Lines<T>, to: Lines<T>, lines: usize, pairs: Range<usize>, scale: T) {
        // The inverse transform of half the length sums to half as much.
        let paired_scale = if self.is_inverse { scale + scale } else { scale };
        // SAFETY: the caller's promise.
        vectorized!(read_only unsafe {
            let (wide, narrow) = (Signs::<T, PARTS>::new(), Signs::<T, 2>::new());
            for line in 0..lines {
                let (from, to, mut pair) = (from.0.add(line * from.1), to.0.add(line * to.1), pairs.start);
                if pair == 0 {
                    self.ends(from, to, scale);
                    pair += 1;
                }
                while pair + PARTS / 2 <= pairs.end {
                    self.combine(wide, from, to, pair, paired_scale);
                    pair += PARTS / 2;
                }
                for pair in pair..pairs.end {
                    self.combine(narrow, from, to, pair, paired_scale);
                }
            }
        });
    }

    /// The real signal's first and last bins are real, and come from the two parts of `Z[0]`.
    #[inline(always)]
    unsafe fn ends(&self, from: *mut Complex<T>, to: *mut Complex<T>, scale: T) {
        // SAFETY: as for `run`.
        unsafe {
            let first = from.read();
            let other = if self.is_inverse { from.add(self.half).read().re } else { first.im };
            let (sum, difference) = ((first.re + other) * scale, (first.re - other) * scale);
            if self.is_inverse {
                to.write(Complex::new(sum, difference));
            } else {
                to.write(Complex::new(sum, T::of(0.0)));
                to.add(self.half).write(Complex::new(difference, T::of(0.0)));
            }
        }
    }

    /// Writes `N / 2` pairs, from `first` on.
    #[inline(always)]
    unsafe fn combine<const N: usize>(
        &self,
        signs: Signs<T, N>,
        from: *mut Complex<T>,
        to: *mut Complex<T>,
        first: usize,
        scale: T,
    ) {
        let opposite = self.half - first + 1 - N / 2;
        // SAFETY: as for `run`, and there is a weight for each pair.
        unsafe {
            let weights = self.weights.as_ptr().add(first).cast::<[T; N]>().read();
            let mut low = from.add(first).cast::<[T; N]>().read();
            let mut high = signs.mirrored(from.add(opposite).cast::<[T; N]>().read());
            let mut difference = low;
            for part in 0..N {
                difference[part] = low[part] - high[part];
            }
            let term = signs.product(difference, weights);
            for part in 0..N {
                (low[part], high[part]) = ((high[part] + term[part]) * scale, (low[part] - term[part]) * scale);
            }
            to.add(first).cast::<[T; N]>().write(low);
            to.add(opposite).cast::<[T; N]>().write(signs.mirrored(high));
        }
    }
}
