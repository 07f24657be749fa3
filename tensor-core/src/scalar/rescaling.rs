//! How sums of squares are kept from overflow and underflow.

use crate::dtype::DType;

/// A sum of squares from `1 / limit` to `limit` is precise. A smaller one is computed again from the values times
/// `boost`, and a larger one from the values divided by `boost`. Both are powers of two, so scaling is exact.
#[derive(Clone, Copy)]
pub(crate) struct Rescaling {
    pub(crate) limit: f64,
    pub(crate) boost: f64,
}

impl Rescaling {
    /// For `f32` or `f64`. After the scaling, the square of any value that matters is a normal number, and so is the
    /// sum of 2^40 of them.
    pub(crate) const fn of(dtype: DType) -> Self {
        match dtype {
            DType::F64 => Self { limit: power_of_two(800), boost: power_of_two(600) },
            _ => Self { limit: power_of_two(90), boost: power_of_two(87) },
        }
    }

    #[inline(always)]
    pub(crate) fn is_precise(self, squares: f64) -> bool {
        (self.limit.recip()..=self.limit).contains(&squares)
    }
}

const fn power_of_two(exponent: u64) -> f64 {
    f64::from_bits((1023 + exponent) << 52)
}
