//! The plans of rustfft and realfft. They are trait objects, so their callers compile none of either crate.

#[cfg(target_arch = "x86_64")]
mod interleaved;

use realfft::{ComplexToRealOdd, RealToComplexOdd};
use rustfft::{FftDirection, FftNum, FftPlanner};
use std::sync::Arc;

pub use realfft::{ComplexToReal, RealToComplex};
pub use rustfft::Fft;

/// `f32` or `f64`.
///
/// Each plan has a planner of its own. A shared one would keep every plan alive, and would build on its earlier plans,
/// which could change the last bits of a result.
pub trait Precision: FftNum {
    /// A complex transform, which does not scale.
    fn plan_complex(length: usize, is_inverse: bool) -> Arc<dyn Fft<Self>>;

    /// The transform of a real signal of an odd length.
    fn plan_odd_real(length: usize) -> Box<dyn RealToComplex<Self>>;

    /// The inverse of [`plan_odd_real`](Self::plan_odd_real), which does not scale.
    fn plan_odd_real_inverse(length: usize) -> Box<dyn ComplexToReal<Self>>;
}

macro_rules! precisions {
    ($($T:ty)*) => {$(
        impl Precision for $T {
            #[inline(never)]
            fn plan_complex(length: usize, is_inverse: bool) -> Arc<dyn Fft<Self>> {
                let direction = if is_inverse { FftDirection::Inverse } else { FftDirection::Forward };
                #[cfg(target_arch = "x86_64")]
                if let Some(plan) = interleaved::Interleaved::new(length, direction) {
                    return Arc::new(plan);
                }
                FftPlanner::new().plan_fft(length, direction)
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
