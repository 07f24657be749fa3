//! Element types, as values ([`DType`]) and as types ([`Element`]), and single numbers of any of them.

mod element;
mod scalar;

use crate::error::{Error, Result, bail, error};
pub use element::{Bitwise, ComplexPart, Element, Float, FloatOrComplex, Integer, Numeric, NumericOrComplex, Ordered};
use half::{bf16, f16};
pub use num_complex::Complex;
pub use scalar::Scalar;
use std::{fmt, str::FromStr};

/// The type of a tensor's elements. It prints and parses as the name of the Rust type.
///
/// ```
/// use tenshape::prelude::*;
///
/// assert_eq!(zeros![2, dtype = bf16].dtype(), DType::BF16);
/// assert_eq!(DType::BF16.to_string(), "bf16");
/// assert_eq!("i64".parse::<DType>().unwrap(), DType::I64);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DType {
    /// `f32`, PyTorch's `float32`.
    F32,
    /// `f64`, PyTorch's `float64`.
    F64,
    /// [`f16`](struct@f16), PyTorch's `float16`.
    F16,
    /// [`bf16`], PyTorch's `bfloat16`.
    BF16,
    /// `i64`, PyTorch's `int64`.
    I64,
    /// `i32`, PyTorch's `int32`.
    I32,
    /// `u8`, PyTorch's `uint8`.
    U8,
    /// `bool`.
    Bool,
    /// [`Complex<f32>`], PyTorch's `complex64`.
    #[doc(alias("complex64", "cfloat"))]
    ComplexF32,
    /// [`Complex<f64>`], PyTorch's `complex128`.
    #[doc(alias("complex128", "cdouble"))]
    ComplexF64,
}

/// Evaluates `$body` with `$T` standing for the Rust type of `$dtype`, which must be real, as it is in every kernel.
macro_rules! with_element {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::dtype::with_element!($dtype, $T => $body;
            F32 f32, F64 f64, F16 half::f16, BF16 half::bf16, I64 i64, I32 i32, U8 u8, Bool bool)
    };
    ($dtype:expr, $T:ident => $body:expr; $($variant:ident $type:ty),*) => {
        match $dtype {
            $($crate::dtype::DType::$variant => {
                type $T = $type;
                $body
            })*
            #[allow(unreachable_patterns, reason = "the list may name every dtype")]
            _ => $crate::dtype::complex_in_kernel(),
        }
    };
}
pub(crate) use with_element;

/// As [`with_element!`], for any dtype.
macro_rules! with_any_element {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::dtype::with_element!($dtype, $T => $body;
            F32 f32, F64 f64, F16 half::f16, BF16 half::bf16, I64 i64, I32 i32, U8 u8, Bool bool,
            ComplexF32 $crate::dtype::Complex<f32>, ComplexF64 $crate::dtype::Complex<f64>)
    };
}
pub(crate) use with_any_element;

#[cold]
pub(crate) fn complex_in_kernel() -> ! {
    unreachable!("kernels get complex numbers only as their parts")
}

impl DType {
    /// The bytes that one element takes.
    #[inline]
    pub fn itemsize(self) -> usize {
        with_any_element!(self, T => size_of::<T>())
    }

    /// Whether this is one of the four float types. As in PyTorch, a complex type is not.
    #[inline]
    pub fn is_floating_point(self) -> bool {
        matches!(self, Self::F32 | Self::F64 | Self::F16 | Self::BF16)
    }

    /// Whether this is one of the two complex types.
    #[inline]
    pub const fn is_complex(self) -> bool {
        matches!(self, Self::ComplexF32 | Self::ComplexF64)
    }

    /// The type of the parts of a complex type. Any other type stays as it is.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(DType::ComplexF64.to_real(), DType::F64);
    /// ```
    #[inline]
    pub fn to_real(self) -> Self {
        match self {
            Self::ComplexF32 => Self::F32,
            Self::ComplexF64 => Self::F64,
            real => real,
        }
    }

    /// The complex type of the same precision, if there is one.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!((DType::F32.to_complex(), DType::F16.to_complex()), (Some(DType::ComplexF32), None));
    /// ```
    #[inline]
    pub fn to_complex(self) -> Option<Self> {
        match self.to_real() {
            Self::F32 => Some(Self::ComplexF32),
            Self::F64 => Some(Self::ComplexF64),
            _ => None,
        }
    }

    /// Whether a tensor of this type can have a gradient.
    #[inline]
    pub(crate) fn is_differentiable(self) -> bool {
        self.is_floating_point() || self.is_complex()
    }

    /// The type that kernels compute in: halves are widened, and bools are bytes.
    #[inline]
    pub(crate) fn compute(self) -> Self {
        match self {
            Self::F16 | Self::BF16 => Self::F32,
            Self::Bool => Self::U8,
            other => other,
        }
    }

    /// The type of a sum or product of such elements.
    pub(crate) fn sum(self) -> Self {
        with_any_element!(self, T => <T as Element>::Sum::DTYPE)
    }

    /// The type that sums of this one are accumulated in: `f32` for halves, and `i64` for integers and bools.
    #[inline]
    pub(crate) fn accumulator(self) -> Self {
        self.sum().compute()
    }

    /// The bits of precision of a float type, or of each part of a complex one.
    pub(crate) fn mantissa_digits(self) -> u32 {
        match self.to_real() {
            Self::F16 => f16::MANTISSA_DIGITS,
            Self::BF16 => bf16::MANTISSA_DIGITS,
            Self::F32 => f32::MANTISSA_DIGITS,
            _ => f64::MANTISSA_DIGITS,
        }
    }

    /// The values that an integer type or `bool` can hold.
    pub(crate) fn integer_range(self) -> Option<std::ops::RangeInclusive<i64>> {
        match self {
            Self::I64 => Some(i64::MIN..=i64::MAX),
            Self::I32 => Some(i32::MIN.into()..=i32::MAX.into()),
            Self::U8 => Some(0..=u8::MAX.into()),
            Self::Bool => Some(0..=1),
            Self::F32 | Self::F64 | Self::F16 | Self::BF16 | Self::ComplexF32 | Self::ComplexF64 => None,
        }
    }

    /// The lowest and the highest finite value.
    pub(crate) fn finite_bounds(self) -> [Scalar; 2] {
        match (self.integer_range(), self.to_real()) {
            (Some(range), _) => [*range.start(), *range.end()].map(Scalar::from),
            (_, Self::F16) => [f16::MIN, f16::MAX].map(Scalar::from),
            (_, Self::BF16) => [bf16::MIN, bf16::MAX].map(Scalar::from),
            (_, Self::F32) => [f32::MIN, f32::MAX].map(Scalar::from),
            _ => [f64::MIN, f64::MAX].map(Scalar::from),
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.is_complex() {
            true => f.pad(&format!("Complex<{}>", self.to_real())),
            false => f.pad(&format!("{self:?}").to_lowercase()),
        }
    }
}

impl FromStr for DType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        use DType::*;
        let all = [F32, F64, F16, BF16, I64, I32, U8, Bool, ComplexF32, ComplexF64];
        let names = all.map(|dtype| dtype.to_string());
        match names.iter().position(|name| name == text) {
            Some(position) => Ok(all[position]),
            None => bail!(DType, "{text:?} is not a dtype: write one of {}", names.join(", ")),
        }
    }
}

/// The dtypes that an op is defined for. The variants are named after the traits that say the same of types.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Class {
    Element,
    Ordered,
    NumericOrComplex,
    Numeric,
    FloatOrComplex,
    Float,
    Integer,
    Bitwise,
    Complex,
}

impl Class {
    #[inline]
    pub(crate) fn check(self, dtype: DType) -> Result<()> {
        let holds = match self {
            Self::Element => true,
            Self::Ordered => !dtype.is_complex(),
            Self::NumericOrComplex => dtype != DType::Bool,
            Self::Numeric => dtype != DType::Bool && !dtype.is_complex(),
            Self::FloatOrComplex => dtype.is_differentiable(),
            Self::Float => dtype.is_floating_point(),
            Self::Integer => dtype != DType::Bool && !dtype.is_differentiable(),
            Self::Bitwise => !dtype.is_differentiable(),
            Self::Complex => dtype.is_complex(),
        };
        if holds { Ok(()) } else { Err(self.refusal(dtype)) }
    }

    #[cold]
    fn refusal(self, dtype: DType) -> Error {
        let wanted = match self {
            Self::Integer => "integers",
            Self::Bitwise => "integers or bools",
            Self::Complex => "complex numbers",
            _ if dtype.is_complex() => "real numbers",
            Self::Float | Self::FloatOrComplex => "floats",
            _ => "numbers",
        };
        let advice = if dtype.is_complex() { "take `real`, `imag` or `abs` first" } else { "convert with `to_dtype`" };
        error!(DType, "needs {wanted}, not {dtype}; {advice}")
    }
}
