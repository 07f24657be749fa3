//! A single number of any dtype.

use super::{Complex, ComplexPart, DType, Element, with_any_element};
use crate::error::{Result, ensure};
use half::{bf16, f16};
use std::fmt;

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
    /// Any complex number.
    Complex(Complex<f64>),
}

impl Scalar {
    #[inline]
    pub(crate) fn to<T: Element>(self) -> T {
        T::from_scalar(self)
    }

    /// The nearest value that `dtype` holds. Integers wrap.
    pub(crate) fn cast(self, dtype: DType) -> Self {
        with_any_element!(dtype, T => self.to::<T>().into())
    }

    /// The same number, which must be real.
    pub(crate) fn into_real(self) -> Result<Self> {
        let Self::Complex(Complex { re, im }) = self else { return Ok(self) };
        ensure!(im == 0.0, DType, "needs a real number, not {self}");
        Ok(re.into())
    }

    /// The value to store in a tensor of `dtype`. As in PyTorch, a fraction is cut off, a small negative number
    /// wraps around in `u8`, and any other number outside the dtype's range is an error.
    pub(crate) fn stored_as(self, dtype: DType) -> Result<Self> {
        if let Self::Complex(Complex { re, im }) = self {
            let part = |part: f64| Self::Float(part).stored_as(dtype.to_real());
            ensure!(dtype.is_complex() || im == 0.0, DType, "{self} does not fit in {dtype}, which is real");
            return part(im).and(part(re)).map(|_| self.cast(dtype));
        }
        ensure!(
            !self.overflows(dtype),
            Value,
            "{self} does not fit in {dtype}, whose range is ±{:e}; use a number in that range, or an infinity",
            dtype.finite_bounds()[1].to::<f64>()
        );
        let fits = match (self, dtype.integer_range().filter(|_| dtype != DType::Bool)) {
            (Self::Int(-255..0), _) | (Self::Bool(_) | Self::Complex(_), _) | (_, None) => true,
            (Self::Int(value), Some(range)) => range.contains(&value),
            (Self::Float(value), Some(range)) => (*range.start() as f64..*range.end() as f64 + 1.0).contains(&value),
        };
        ensure!(fits, Value, "{self} does not fit in {dtype}");
        Ok(self.cast(dtype))
    }

    /// Whether it is finite, but rounds to an infinity in `dtype`.
    pub(crate) fn overflows(self, dtype: DType) -> bool {
        self.to::<f64>().is_finite() && self.cast(dtype.to_real()).to::<f64>().is_infinite()
    }

    /// The dtype that PyTorch gives a tensor made from such a number.
    pub(crate) fn default_dtype(self) -> DType {
        match self {
            Self::Float(_) => DType::F32,
            Self::Int(_) => DType::I64,
            Self::Bool(_) => DType::Bool,
            Self::Complex(_) => DType::ComplexF32,
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Int(value) => write!(f, "{value}"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Complex(Complex { re, im }) => write!(f, "{re:?}{im:+?}i"),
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

impl<P: ComplexPart> From<Complex<P>> for Scalar {
    #[inline]
    fn from(Complex { re, im }: Complex<P>) -> Self {
        Self::Complex(Complex::new(Into::<Self>::into(re).to(), Into::<Self>::into(im).to()))
    }
}
