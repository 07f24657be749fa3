//! Four complex numbers as they lie in memory, with arithmetic that compiles to whole vectors.

use num_complex::Complex;
use rustfft::{FftDirection, FftNum};
use std::{
    f64::consts::TAU,
    ops::{Add, Sub},
};

#[derive(Clone, Copy)]
pub(super) struct Quad<T>(pub(super) [Complex<T>; 4]);

/// A root of unity as `(cos, cos)` and `(-sin, sin)`, so that a product by it needs one shuffle.
#[derive(Clone, Copy)]
pub(super) struct Root<T> {
    pub(super) cosine: Complex<T>,
    pub(super) sine: Complex<T>,
}

impl<T: FftNum> Root<T> {
    /// So many `steps` of a turn that has `of`.
    pub(super) fn new(direction: FftDirection, steps: usize, of: usize) -> Self {
        let angle = steps as f64 / of as f64 * if direction == FftDirection::Forward { -TAU } else { TAU };
        let [cos, sin] = [angle.cos(), angle.sin()].map(|part| T::from_f64(part).expect("it is a float"));
        Self { cosine: Complex::new(cos, cos), sine: Complex::new(-sin, sin) }
    }
}

impl<T: FftNum> Quad<T> {
    #[inline(always)]
    pub(super) fn new(lane: impl Fn(usize) -> Complex<T>) -> Self {
        Self([lane(0), lane(1), lane(2), lane(3)])
    }

    /// Multiplies the real and the imaginary parts by those of `factors`.
    #[inline(always)]
    pub(super) fn scaled(self, factors: Complex<T>) -> Self {
        Self::new(|i| Complex::new(self.0[i].re * factors.re, self.0[i].im * factors.im))
    }

    #[inline(always)]
    pub(super) fn times(self, root: Root<T>) -> Self {
        self.scaled(root.cosine) + self.swapped().scaled(root.sine)
    }

    #[inline(always)]
    pub(super) fn swapped(self) -> Self {
        Self::new(|i| Complex::new(self.0[i].im, self.0[i].re))
    }
}

impl<T: FftNum> Add for Quad<T> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self::new(|i| self.0[i] + other.0[i])
    }
}

impl<T: FftNum> Sub for Quad<T> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self::new(|i| self.0[i] - other.0[i])
    }
}
