//! The division and the cast that follow a reduction. A GPU does them in the same launch.

use super::{Formula, Input};
use crate::{
    device::{Array, Device},
    dtype::{DType, Scalar},
    error::Result,
    layout::Sizes,
    scalar::{Real, RealFormula},
};

/// Totals are kept in the type that `dtype` is computed in, and end up as `dtype`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Epilogue {
    pub(crate) dtype: DType,
    /// It is 1, except for a mean.
    pub(crate) divisor: usize,
}

impl Epilogue {
    pub(crate) fn total(dtype: DType) -> Self {
        Self { dtype, divisor: 1 }
    }

    /// The result of a reduction over no elements, whose identity is `start`. A mean of nothing is NaN.
    pub(crate) fn empty_result(self, start: i64, sizes: Sizes, device: Device) -> Result<Array> {
        let value: Scalar = if self.divisor == 0 { f64::NAN.into() } else { start.into() };
        Array::full(value, sizes, self.dtype, device)
    }

    /// Runs the epilogue as separate kernels.
    #[inline]
    pub(crate) fn apply(self, mut totals: Array) -> Result<Array> {
        struct Quotient;
        impl RealFormula<2> for Quotient {
            #[inline(always)]
            fn apply<V: Real>([total, count]: [V; 2]) -> V {
                total / count
            }
        }
        static QUOTIENT: Formula = Formula::of_reals::<Quotient, 2>(false);
        if self.divisor != 1 {
            totals.make_writable()?;
            let operands = [Input::Array(&totals), Input::Scalar(self.divisor.into())];
            // SAFETY: the totals are dense and unshared.
            unsafe { totals.device().backend().map(&QUOTIENT, totals.dtype(), &operands, &totals)? };
        }
        if totals.dtype() == self.dtype { Ok(totals) } else { totals.cast(self.dtype) }
    }
}
