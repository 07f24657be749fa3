//! What the kernels need of `f32` and `f64`, and how they keep a matrix's scale in range.

use super::{
    column, column_mut,
    lanes::{F32s, F64s, Lanes},
};
use faer::{
    MatMut, MatRef,
    reborrow::ReborrowMut,
    traits::{
        RealField,
        pulp::{Simd, bytemuck::Pod},
    },
};

pub(crate) trait Real: RealField + Pod + Send + Sync {
    const EPSILON: f64;
    const MIN_POSITIVE: f64;

    fn of(value: f64) -> Self;
    fn wide(self) -> f64;
    /// Orders by magnitude, with NaN as the greatest.
    fn weight(self) -> u64;
    fn lanes<S: Simd>(simd: S) -> impl Lanes<Element = Self>;
}

macro_rules! reals {
    ($($T:ident: $Lanes:ident),*) => {$(
        impl Real for $T {
            const EPSILON: f64 = $T::EPSILON as f64;
            const MIN_POSITIVE: f64 = $T::MIN_POSITIVE as f64;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn wide(self) -> f64 {
                self as f64
            }

            #[inline(always)]
            fn weight(self) -> u64 {
                self.abs().to_bits() as u64
            }

            #[inline(always)]
            fn lanes<S: Simd>(simd: S) -> impl Lanes<Element = Self> {
                $Lanes::zero(simd)
            }
        }
    )*};
}
reals!(f32: F32s, f64: F64s);

/// A power of two near `magnitude`. It and its reciprocal are normal numbers of `T`, so scaling by either is exact.
pub(super) fn power_of_two<T: Real>(magnitude: f64) -> f64 {
    f64::from_bits(magnitude.to_bits() & f64::INFINITY.to_bits()).clamp(T::MIN_POSITIVE, 1.0 / T::MIN_POSITIVE)
}

/// Divides `a` by a power of two near its largest element, which it returns.
pub(super) fn normalize<T: Real>(mut a: MatMut<'_, T>) -> f64 {
    let unit = power_of_two::<T>(largest(a.as_ref()));
    let scale = T::of(1.0 / unit);
    for j in 0..a.ncols() {
        column_mut(a.rb_mut(), j).iter_mut().for_each(|element| *element *= scale);
    }
    unit
}

/// The largest magnitude, with NaN left out.
pub(super) fn largest<T: Real>(a: MatRef<'_, T>) -> f64 {
    let keep = |largest: f64, magnitude: f64| if magnitude > largest { magnitude } else { largest };
    let mut partial = [0.0; 8];
    for elements in (0..a.ncols()).flat_map(|j| column(a, j).chunks(8)) {
        partial.iter_mut().zip(elements).for_each(|(largest, x)| *largest = keep(*largest, x.wide().abs()));
    }
    partial.into_iter().fold(0.0, keep)
}
