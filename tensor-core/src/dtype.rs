//! Element types, as values ([`DType`]) and as types ([`Element`]), and single numbers of any of them.

use crate::error::{Error, Result, bail, ensure};
use half::{bf16, f16};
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
}

/// Evaluates `$body` with `$T` standing for the Rust type of `$dtype`.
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
        }
    };
}
pub(crate) use with_element;

impl DType {
    /// The bytes that one element takes.
    #[inline]
    pub fn itemsize(self) -> usize {
        with_element!(self, T => size_of::<T>())
    }

    /// Whether this is one of the four float types.
    #[inline]
    pub fn is_floating_point(self) -> bool {
        matches!(self, Self::F32 | Self::F64 | Self::F16 | Self::BF16)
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
        with_element!(self, T => <T as Element>::Sum::DTYPE)
    }

    /// The type that sums of this one are accumulated in: `f32` for halves, and `i64` for integers and bools.
    #[inline]
    pub(crate) fn accumulator(self) -> Self {
        self.sum().compute()
    }

    /// The bits of precision of a float type.
    pub(crate) fn mantissa_digits(self) -> u32 {
        match self {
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
            Self::F32 | Self::F64 | Self::F16 | Self::BF16 => None,
        }
    }

    /// The lowest and the highest finite value.
    pub(crate) fn finite_bounds(self) -> [Scalar; 2] {
        match (self.integer_range(), self) {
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
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for DType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let all = [Self::F32, Self::F64, Self::F16, Self::BF16, Self::I64, Self::I32, Self::U8, Self::Bool];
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
    Numeric,
    Float,
    Integer,
    Bitwise,
}

impl Class {
    #[inline]
    pub(crate) fn check(self, dtype: DType) -> Result<()> {
        let (holds, wanted) = match self {
            Self::Element => (true, ""),
            Self::Numeric => (dtype != DType::Bool, "numbers"),
            Self::Float => (dtype.is_floating_point(), "floats"),
            Self::Integer => (dtype != DType::Bool && !dtype.is_floating_point(), "integers"),
            Self::Bitwise => (!dtype.is_floating_point(), "integers or bools"),
        };
        ensure!(holds, DType, "needs {wanted}, not {dtype}; convert with `to_dtype`");
        Ok(())
    }
}

/// One number of any dtype. Every Rust number converts into it, so ops take plain numbers.
///
/// ```
/// use tenshape::Scalar;
///
/// assert_eq!(Scalar::from(3_u8), Scalar::Int(3));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Scalar {
    /// Any float.
    Float(f64),
    /// Any integer.
    Int(i64),
    /// A truth value.
    Bool(bool),
}

impl Scalar {
    #[inline]
    pub(crate) fn to<T: Element>(self) -> T {
        T::from_scalar(self)
    }

    /// The nearest value that `dtype` holds. Integers wrap.
    pub(crate) fn cast(self, dtype: DType) -> Self {
        with_element!(dtype, T => self.to::<T>().into())
    }

    /// The value to store in a tensor of `dtype`. As in PyTorch, a fraction is cut off, a small negative number
    /// wraps around in `u8`, and any other number outside the dtype's range is an error.
    pub(crate) fn stored_as(self, dtype: DType) -> Result<Self> {
        ensure!(
            !self.overflows(dtype),
            Value,
            "{self} does not fit in {dtype}, whose range is ±{:e}; use a number in that range, or an infinity",
            dtype.finite_bounds()[1].to::<f64>()
        );
        let fits = match (self, dtype.integer_range().filter(|_| dtype != DType::Bool)) {
            (Self::Int(-255..0), _) | (Self::Bool(_), _) | (_, None) => true,
            (Self::Int(value), Some(range)) => range.contains(&value),
            (Self::Float(value), Some(range)) => (*range.start() as f64..*range.end() as f64 + 1.0).contains(&value),
        };
        ensure!(fits, Value, "{self} does not fit in {dtype}");
        Ok(self.cast(dtype))
    }

    /// Whether it is finite, but rounds to an infinity in `dtype`.
    pub(crate) fn overflows(self, dtype: DType) -> bool {
        self.to::<f64>().is_finite() && self.cast(dtype).to::<f64>().is_infinite()
    }

    /// The dtype that PyTorch gives a tensor made from such a number.
    pub(crate) fn default_dtype(self) -> DType {
        match self {
            Self::Float(_) => DType::F32,
            Self::Int(_) => DType::I64,
            Self::Bool(_) => DType::Bool,
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Int(value) => write!(f, "{value}"),
            Self::Bool(value) => write!(f, "{value}"),
        }
    }
}

macro_rules! scalars_from {
    ($($type:ty),* => |$value:ident| $scalar:expr) => {$(
        impl From<$type> for Scalar {
            #[inline]
            fn from($value: $type) -> Self {
                $scalar
            }
        }
    )*};
}
scalars_from!(bool => |value| Self::Bool(value));
scalars_from!(f64 => |value| Self::Float(value));
scalars_from!(i64 => |value| Self::Int(value));
scalars_from!(f32, f16, bf16 => |value| Self::Float(value.into()));
scalars_from!(i32, i16, i8, u32, u16, u8 => |value| Self::Int(value.into()));
scalars_from!(isize, usize, u64 => |value| i64::try_from(value).map_or(Self::Float(value as f64), Self::Int));

mod sealed {
    pub trait Sealed {
        /// Converts as PyTorch's `to` does.
        fn from_scalar(scalar: super::Scalar) -> Self;
    }
}
use sealed::Sealed;

/// A type that tensors can hold: `f32`, `f64`, [`f16`](struct@f16), [`bf16`], `i64`, `i32`, `u8` or `bool`.
///
/// ```
/// use tenshape::prelude::*;
///
/// fn corner<T: Element>(x: &Tensor<shape![2, 2], T>) -> T {
///     slice!(x[0, 0]).item()
/// }
/// assert_eq!(corner(&tensor![[1, 2], [3, 4]]), 1);
/// ```
#[diagnostic::on_unimplemented(
    message = "a tensor cannot hold `{Self}`",
    label = "the dtypes are f32, f64, f16, bf16, i64, i32, u8 and bool"
)]
pub trait Element:
    Sealed + Copy + Default + PartialOrd + fmt::Debug + fmt::Display + Into<Scalar> + Send + Sync + 'static
{
    /// This type as a value.
    const DTYPE: DType;
    /// What `sum`, `prod` and `cumsum` give: a float type itself, and otherwise `i64`.
    type Sum: Numeric;
    /// What `all` and `any` give: `bool`, except that `u8` stays `u8`, as in PyTorch.
    type Truth: Element;
}

/// Every [`Element`] but `bool`.
#[diagnostic::on_unimplemented(
    message = "cannot use an op on numbers with a tensor of `{Self}`",
    label = "convert it first, as in `.to_dtype::<f32>()`"
)]
pub trait Numeric: Element {}

/// `f32`, `f64`, [`f16`](struct@f16) and [`bf16`]: the types that can have gradients.
#[diagnostic::on_unimplemented(
    message = "cannot use an op on floats with a tensor of `{Self}`",
    label = "this needs f32, f64, f16 or bf16: make the tensor with such a `dtype`, or convert it with `to_dtype`"
)]
pub trait Float: Numeric<Sum = Self, Truth = bool> {}

/// `i64`, `i32` and `u8`.
#[diagnostic::on_unimplemented(
    message = "cannot use an op on integers with a tensor of `{Self}`",
    label = "convert it first, as in `.to_dtype::<i64>()`"
)]
pub trait Integer: Numeric<Sum = i64> + Bitwise {}

/// The integers and `bool`: the types that have `&`, `|`, `^` and `!`.
#[diagnostic::on_unimplemented(
    message = "cannot use an op on bits with a tensor of `{Self}`",
    label = "this needs integers or bools: for a mask, use a comparison such as `ne(0)`"
)]
pub trait Bitwise: Element {}

macro_rules! elements {
    ($($type:ty: $dtype:ident, sum $sum:ty, truth $truth:ty, [$($class:ident),*], |$x:ident| $float:expr, $int:expr;)*) => {$(
        impl Sealed for $type {
            #[inline(always)]
            fn from_scalar(scalar: Scalar) -> Self {
                let from_int = |$x: i64| $int;
                match scalar {
                    Scalar::Float($x) => $float,
                    Scalar::Int(value) => from_int(value),
                    Scalar::Bool(value) => from_int(value.into()),
                }
            }
        }
        #[diagnostic::do_not_recommend]
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
            type Sum = $sum;
            type Truth = $truth;
        }
        $(#[diagnostic::do_not_recommend] impl $class for $type {})*
    )*};
}
elements! {
    f32: F32, sum f32, truth bool, [Numeric, Float], |x| x as f32, x as f32;
    f64: F64, sum f64, truth bool, [Numeric, Float], |x| x, x as f64;
    f16: F16, sum f16, truth bool, [Numeric, Float], |x| f16::from_f32(x as f32), f16::from_f32(x as f32);
    bf16: BF16, sum bf16, truth bool, [Numeric, Float], |x| bf16::from_f32(x as f32), bf16::from_f32(x as f32);
    i64: I64, sum i64, truth bool, [Numeric, Integer, Bitwise], |x| x as i64, x;
    i32: I32, sum i64, truth bool, [Numeric, Integer, Bitwise], |x| x as i32, x as i32;
    u8: U8, sum i64, truth u8, [Numeric, Integer, Bitwise], |x| x as i64 as u8, x as u8;
    bool: Bool, sum i64, truth bool, [Bitwise], |x| x != 0.0, x != 0;
}
