//! The traits of the types that tensors hold.

use super::{Complex, DType, Scalar};
use half::{bf16, f16};
use std::fmt;

mod sealed {
    pub trait Sealed {
        /// Converts as PyTorch's `to` does, except that an imaginary part is never dropped: it gives NaN.
        fn from_scalar(scalar: super::Scalar) -> Self;
    }
}
use sealed::Sealed;

/// A type that tensors can hold: `f32`, `f64`, [`f16`](struct@f16), [`bf16`], `i64`, `i32`, `u8`, `bool`,
/// [`Complex<f32>`] or [`Complex<f64>`].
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
    label = "the dtypes are f32, f64, f16, bf16, i64, i32, u8, bool, Complex<f32> and Complex<f64>"
)]
pub trait Element:
    Sealed + Copy + Default + PartialEq + fmt::Debug + fmt::Display + Into<Scalar> + Send + Sync + 'static
{
    /// This type as a value.
    const DTYPE: DType;
    /// What `sum`, `prod` and `cumsum` give: a float or complex type itself, and otherwise `i64`.
    type Sum: NumericOrComplex<Sum = Self::Sum>;
    /// What `all` and `any` give: `bool`, except that `u8` stays `u8`, as in PyTorch.
    type Truth: Ordered;
    /// What `real`, `abs` and `norm` give: the type of the parts of a complex type, and otherwise the type itself.
    type Real: Ordered;
}

/// Every [`Element`] that is not complex: the types that can be compared and sorted.
///
/// ```
/// use tenshape::{Ordered, prelude::*};
///
/// fn largest<T: Ordered>(x: &Tensor<shape![3], T>) -> T {
///     x.max().item()
/// }
/// assert!(largest(&tensor![false, true, false]));
/// ```
#[diagnostic::on_unimplemented(
    message = "cannot order the elements of a tensor of `{Self}`",
    label = "complex numbers have no order: take `abs()` or `real()` first"
)]
pub trait Ordered: Element<Real = Self> + PartialOrd {}

/// Every [`Element`] but `bool`: the types that have `-` and `matmul`.
///
/// ```
/// use tenshape::{NumericOrComplex, prelude::*};
///
/// fn gram<T: NumericOrComplex>(a: &Tensor<shape![2, 1], T>) -> T {
///     a.adjoint().matmul(a).item()
/// }
/// assert_eq!(gram(&tensor![[3], [4]]), 25);
/// ```
#[diagnostic::on_unimplemented(
    message = "cannot use an op on numbers with a tensor of `{Self}`",
    label = "convert it first, as in `.to_dtype::<f32>()`"
)]
pub trait NumericOrComplex: Element {}

/// The floats and the integers.
#[diagnostic::on_unimplemented(
    message = "cannot use an op on real numbers with a tensor of `{Self}`",
    label = "convert it first, as in `.to_dtype::<f32>()`, or if it is complex, take `abs()` or `real()`"
)]
pub trait Numeric: NumericOrComplex<Sum: Ordered> + Ordered {}

// This lets generic code see that `T::Sum` is `Numeric` too. As a bound of the trait, that would be a cycle.
#[diagnostic::do_not_recommend]
impl<T: NumericOrComplex<Sum: Ordered> + Ordered> Numeric for T {}

/// The floats and the complex types: those that can have gradients.
///
/// ```
/// use tenshape::{FloatOrComplex, prelude::*};
///
/// fn energy<T: FloatOrComplex<Real: Float>>(x: &Tensor<shape![2], T>) -> T::Real {
///     x.abs().square().sum().item()
/// }
/// assert_eq!(energy(&tensor![Complex::new(3.0, 4.0), 1.0]), 26.0);
/// ```
#[diagnostic::on_unimplemented(
    message = "cannot use an op on floats with a tensor of `{Self}`",
    label = "this needs f32, f64, f16 or bf16: make the tensor with such a `dtype`, or convert it with `to_dtype`"
)]
pub trait FloatOrComplex: NumericOrComplex<Sum = Self, Truth = bool> {}

/// `f32`, `f64`, [`f16`](struct@f16) and [`bf16`].
#[diagnostic::on_unimplemented(
    message = "cannot use an op on floats with a tensor of `{Self}`",
    label = "this needs f32, f64, f16 or bf16: convert it with `to_dtype`, or if it is complex, take `abs()` or `real()`"
)]
pub trait Float: Numeric + FloatOrComplex {}

/// `f32` and `f64`: the types `P` for which a tensor can hold [`Complex<P>`].
///
/// ```
/// use tenshape::{ComplexPart, prelude::*};
///
/// fn phasors<P: ComplexPart>(phase: &Tensor<shape![2], P>) -> Tensor<shape![2], Complex<P>> {
///     (phase.to_complex() * Complex::<P>::i()).exp()
/// }
/// assert_eq!(phasors(&zeros![2]).real(), ones![2]);
/// ```
#[diagnostic::on_unimplemented(
    message = "cannot make complex numbers of `{Self}`",
    label = "their parts are f32 or f64: convert with `to_dtype`"
)]
pub trait ComplexPart: Float + num_traits::Num {}

/// `i64`, `i32` and `u8`.
#[diagnostic::on_unimplemented(
    message = "cannot use an op on integers with a tensor of `{Self}`",
    label = "convert it first, as in `.to_dtype::<i64>()`"
)]
pub trait Integer: Numeric + Bitwise {}

/// The integers and `bool`: the types that have `&`, `|`, `^` and `!`.
#[diagnostic::on_unimplemented(
    message = "cannot use an op on bits with a tensor of `{Self}`",
    label = "this needs integers or bools: for a mask, use a comparison such as `ne(0)`"
)]
pub trait Bitwise: Ordered<Sum = i64> {}

macro_rules! elements {
    ($($type:ty: $dtype:ident, sum $sum:ty, truth $truth:ty, [$($class:ident),*], |$x:ident| $float:expr, $int:expr;)*) => {$(
        impl Sealed for $type {
            #[inline(always)]
            fn from_scalar(scalar: Scalar) -> Self {
                let from_int = |$x: i64| $int;
                match scalar {
                    Scalar::Float($x) => $float,
                    Scalar::Complex(Complex { re, im }) => {
                        let $x = if im == 0.0 { re } else { f64::NAN };
                        $float
                    }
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
            type Real = Self;
        }
        #[diagnostic::do_not_recommend]
        impl Ordered for $type {}
        $(#[diagnostic::do_not_recommend] impl $class for $type {})*
    )*};
}
elements! {
    f32: F32, sum f32, truth bool, [NumericOrComplex, FloatOrComplex, Float, ComplexPart], |x| x as f32, x as f32;
    f64: F64, sum f64, truth bool, [NumericOrComplex, FloatOrComplex, Float, ComplexPart], |x| x, x as f64;
    f16: F16, sum f16, truth bool, [NumericOrComplex, FloatOrComplex, Float], |x| f16::from_f32(x as f32), f16::from_f32(x as f32);
    bf16: BF16, sum bf16, truth bool, [NumericOrComplex, FloatOrComplex, Float], |x| bf16::from_f32(x as f32), bf16::from_f32(x as f32);
    i64: I64, sum i64, truth bool, [NumericOrComplex, Integer, Bitwise], |x| x as i64, x;
    i32: I32, sum i64, truth bool, [NumericOrComplex, Integer, Bitwise], |x| x as i32, x as i32;
    u8: U8, sum i64, truth u8, [NumericOrComplex, Integer, Bitwise], |x| x as i64 as u8, x as u8;
    bool: Bool, sum i64, truth bool, [Bitwise], |x| x != 0.0, x != 0;
}

impl<P: ComplexPart> Sealed for Complex<P> {
    #[inline]
    fn from_scalar(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Complex(Complex { re, im }) => Self::new(Scalar::Float(re).to(), Scalar::Float(im).to()),
            real => Self::new(real.to(), P::zero()),
        }
    }
}

#[diagnostic::do_not_recommend]
impl<P: ComplexPart> Element for Complex<P> {
    const DTYPE: DType = if matches!(P::DTYPE, DType::F32) { DType::ComplexF32 } else { DType::ComplexF64 };
    type Sum = Self;
    type Truth = bool;
    type Real = P;
}

#[diagnostic::do_not_recommend]
impl<P: ComplexPart> NumericOrComplex for Complex<P> {}

#[diagnostic::do_not_recommend]
impl<P: ComplexPart> FloatOrComplex for Complex<P> {}
