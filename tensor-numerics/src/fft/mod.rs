//! The plans of rustfft and realfft, and ours for many lines of an awkward length.
//!
//! They are trait objects, so their callers compile none of either crate.

#[cfg(target_arch = "x86_64")]
mod quad;
#[cfg(target_arch = "x86_64")]
mod side_by_side;
#[cfg(target_arch = "x86_64")]
mod stockham;

use num_complex::Complex;
use realfft::{ComplexToRealOdd, RealToComplexOdd};
use rustfft::{FftDirection, FftNum, FftPlanner};
#[cfg(target_arch = "x86_64")]
use side_by_side::SideBySide;
use std::sync::Arc;

pub use realfft::{ComplexToReal, RealToComplex};
pub use rustfft::Fft;

/// How many lines a plan for lines side by side takes at once.
pub const LANES: usize = 4;

/// Transforms real signals of an odd length that lie one after another, in one direction and with no scaling.
pub trait RealLines<T>: Send + Sync {
    /// Gives the bins that are not mirror images.
    fn forward(&self, signals: &[T], spectra: &mut [Complex<T>], scratch: &mut [Complex<T>]);

    /// It ignores the imaginary part of the first bin.
    fn inverse(&self, spectra: &[Complex<T>], signals: &mut [T], scratch: &mut [Complex<T>]);

    /// The least length of `scratch`.
    fn scratch_length(&self) -> usize;
}

/// `f32` or `f64`.
///
/// Each plan has a planner of its own. A shared one would keep every plan alive, and would build on its earlier plans,
/// which could change the last bits of a result.
pub trait Precision: FftNum {
    /// A complex transform, which does not scale.
    fn plan_complex(length: usize, is_inverse: bool) -> Arc<dyn Fft<Self>>;

    /// As [`plan_complex`](Self::plan_complex), for lines side by side. `None` unless that is faster.
    fn plan_side_by_side(length: usize, is_inverse: bool) -> Option<Arc<dyn Fft<Self>>>;

    /// The same for real signals of an odd length.
    fn plan_real_side_by_side(length: usize, is_inverse: bool) -> Option<Box<dyn RealLines<Self>>>;

    /// The transform of a real signal of an odd length.
    fn plan_odd_real(length: usize) -> Box<dyn RealToComplex<Self>>;

    /// The inverse of [`plan_odd_real`](Self::plan_odd_real), which does not scale.
    fn plan_odd_real_inverse(length: usize) -> Box<dyn ComplexToReal<Self>>;
}

fn direction(is_inverse: bool) -> FftDirection {
    if is_inverse { FftDirection::Inverse } else { FftDirection::Forward }
}

macro_rules! precisions {
    ($($T:ty)*) => {$(
        impl Precision for $T {
            #[inline(never)]
            fn plan_complex(length: usize, is_inverse: bool) -> Arc<dyn Fft<Self>> {
                FftPlanner::new().plan_fft(length, direction(is_inverse))
            }

            #[inline(never)]
            #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
            fn plan_side_by_side(length: usize, is_inverse: bool) -> Option<Arc<dyn Fft<Self>>> {
                #[cfg(target_arch = "x86_64")]
                if SideBySide::<Self>::beats_rustfft(length) {
                    return Some(Arc::new(SideBySide::new(length, direction(is_inverse))?));
                }
                None
            }

            #[inline(never)]
            #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
            fn plan_real_side_by_side(length: usize, is_inverse: bool) -> Option<Box<dyn RealLines<Self>>> {
                #[cfg(target_arch = "x86_64")]
                if let Some(plan) = SideBySide::new(length, direction(is_inverse)) {
                    return Some(Box::new(plan));
                }
                None
            }

            #[inline(never)]
            fn plan_odd_real(length: usize) -> Box<dyn RealToComplex<Self>> {
                Box::new(RealToComplexOdd::new(length, &mut FftPlanner::new()))
            }

            #[inline(never)]
            fn plan_odd_real_inverse(length: usize) -> Box<dyn ComplexToReal<Self>> {
                Box::new(ComplexToRealOdd::new(length, &mut FftPlanner::new()))
            }
        }
    )*};
}

precisions!(f32 f64);
