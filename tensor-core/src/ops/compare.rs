//! Whether two tensors are equal, exactly or nearly.

use crate::{
    catch::OrPanic,
    dtype::{Complex, DType, Element, Scalar, with_any_element},
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
};
use approx::{AbsDiffEq, RelativeEq, UlpsEq};
use tenshape_macros::on_demand;

#[on_demand]
impl DynTensor {
    /// Whether the shapes, dtypes, devices and values are the same. NaN equals nothing. The same as `==`.
    pub fn equal(&self, other: &Self) -> bool {
        self.all_pairs(other, |left, right| left == right)
    }

    /// Whether `|self - other| <= atol + rtol * |other|` everywhere, with broadcasting. An infinity is close only to
    /// itself, and NaN to nothing.
    pub fn allclose(&self, other: &Self, rtol: f64, atol: f64) -> Result<bool> {
        in_op("allclose", &[self, other], || self.is_within(other, rtol, atol)?.all()?.item())
    }

    /// The mask of the elements for which [`allclose`](Self::allclose) holds. With `equal_nan`, NaN is close to NaN.
    pub fn isclose(&self, other: &Self, rtol: f64, atol: f64, equal_nan: bool) -> Result<Self> {
        in_op("isclose", &[self, other], || {
            ensure!(rtol >= 0.0 && atol >= 0.0, Value, "`rtol` and `atol` must be at least 0, not {rtol} and {atol}");
            let is_close = self.is_within(other, rtol, atol)?;
            if equal_nan { is_close | (self.isnan()? & other.isnan()?)? } else { Ok(is_close) }
        })
    }

    fn is_within(&self, other: &Self, rtol: f64, atol: f64) -> Result<Self> {
        self.check_compatible(other)?;
        let wide = if self.dtype().is_complex() { DType::ComplexF64 } else { DType::F64 };
        let (left, right) = (self.detach().to_dtype(wide)?, other.detach().to_dtype(wide)?);
        let distance = (left - &right)?.abs()?;
        let is_near = distance.le(((right.abs()? * rtol)? + atol)?)?.logical_and(distance.isfinite()?)?;
        is_near.logical_or(self.eq(other)?)
    }

    fn all_pairs(&self, other: &Self, holds: impl Fn(Scalar, Scalar) -> bool) -> bool {
        fn each<T: Element>(left: &DynTensor, right: &DynTensor, holds: &dyn Fn(Scalar, Scalar) -> bool) -> bool {
            // `==` has no way to report an error, and a wrong answer would be worse than a panic.
            let [left, right] =
                [left, right].map(|x| x.array.readable().map_err(|error| error.in_op("equal", [])).or_panic());
            left.as_slice::<T>()
                .iter()
                .zip(right.as_slice::<T>())
                .all(|(&left, &right)| holds(left.into(), right.into()))
        }
        self.size() == other.size()
            && self.check_compatible(other).is_ok()
            && with_any_element!(self.dtype(), T => each::<T>(self, other, &holds))
    }
}

#[on_demand]
impl PartialEq for DynTensor {
    fn eq(&self, other: &Self) -> bool {
        self.equal(other)
    }
}

/// How far apart two elements of one dtype are. Integers are subtracted first, since `f64` cannot hold them all.
#[on_demand]
fn distance(left: Scalar, right: Scalar) -> f64 {
    match (left, right) {
        _ if left == right => 0.0,
        (Scalar::Int(left), Scalar::Int(right)) => left.abs_diff(right) as f64,
        (Scalar::Complex(left), Scalar::Complex(right)) => (left - right).norm(),
        _ => (left.to::<f64>() - right.to::<f64>()).abs(),
    }
}

/// A float's place in the order of all values of `dtype` that have its sign.
#[on_demand]
fn ordinal(value: Scalar, dtype: DType) -> u64 {
    match dtype {
        DType::F32 => value.to::<f32>().to_bits().into(),
        DType::F16 => value.to::<half::f16>().to_bits().into(),
        DType::BF16 => value.to::<half::bf16>().to_bits().into(),
        _ => value.to::<f64>().to_bits(),
    }
}

/// Tensors of different shapes or dtypes are never close. The default tolerances are those of `f32`.
#[on_demand]
impl AbsDiffEq for DynTensor {
    type Epsilon = f64;

    fn default_epsilon() -> f64 {
        f32::default_epsilon().into()
    }

    fn abs_diff_eq(&self, other: &Self, epsilon: f64) -> bool {
        self.all_pairs(other, |left, right| distance(left, right) <= epsilon)
    }
}

#[on_demand]
impl RelativeEq for DynTensor {
    fn default_relative_epsilon() -> f64 {
        f32::default_relative_epsilon().into()
    }

    fn default_max_relative() -> f64 {
        f32::default_max_relative().into()
    }

    fn relative_eq(&self, other: &Self, epsilon: f64, max_relative: f64) -> bool {
        self.all_pairs(other, |left, right| {
            let size = |value: Scalar| value.to::<Complex<f64>>().norm();
            let (distance, largest) = (distance(left, right), size(left).max(size(right)));
            distance <= epsilon || (distance.is_finite() && distance <= largest * max_relative)
        })
    }
}

/// Units in the last place are those of the tensors' own dtype, and are counted for each part of a complex number.
#[on_demand]
impl UlpsEq for DynTensor {
    fn default_max_ulps() -> u32 {
        f32::default_max_ulps()
    }

    fn ulps_eq(&self, other: &Self, epsilon: f64, max_ulps: u32) -> bool {
        let dtype = self.dtype().to_real();
        let is_near = |left: Scalar, right: Scalar| {
            let distance = distance(left, right);
            let is_within_ulps = || ordinal(left, dtype).abs_diff(ordinal(right, dtype)) <= max_ulps.into();
            distance <= epsilon || (dtype.is_floating_point() && !distance.is_nan() && is_within_ulps())
        };
        self.all_pairs(other, |left, right| match (left, right) {
            (Scalar::Complex(x), Scalar::Complex(y)) => {
                is_near(x.re.into(), y.re.into()) && is_near(x.im.into(), y.im.into())
            }
            _ => is_near(left, right),
        })
    }
}
