//! The types that can be operands of an op, and which dtypes can be combined.

use std::marker::PhantomData;

use super::Tensor;
pub(super) use crate::seal::Seal;
use crate::{
    Complex, ComplexPart, DynOperand, DynTensor, Element, Float, FloatOrComplex, NumericOrComplex, Scalar,
    shape::{AnyShape, Ask, AskAfter, Decide, Rule, Shape},
};

/// An operand of an elementwise op: a tensor, a reference to one, or a number. The trait is sealed.
///
/// If a tensor is passed by value and nothing else shares its buffer, the result reuses that buffer.
///
/// ```
/// use tenshape::prelude::*;
///
/// let x = tensor![1.0, 2.0];
/// assert_eq!(x.add(&x) * 2 - x.clone(), tensor![3.0, 6.0]);
/// ```
#[diagnostic::on_unimplemented(
    message = "cannot use `{Self}` as the operand of a tensor op",
    label = "expected a tensor, a reference to one, or a number"
)]
pub trait Operand: Sized {
    /// The tensor's shape, or `()` for a number.
    type Shape: Shape;
    /// The tensor's dtype, or [`ScalarOf`] the number's type.
    type DType;
    /// The shape, where a number takes whichever is needed.
    #[doc(hidden)]
    type ShapeOrAny;
    #[doc(hidden)]
    type Untyped: DynOperand;
    #[doc(hidden)]
    fn sizes(&self, _: Seal) -> &[usize];
    #[doc(hidden)]
    fn untyped(self, _: Seal) -> Self::Untyped;
}

#[diagnostic::do_not_recommend]
impl<S: Shape, T: Element> Operand for Tensor<S, T> {
    type Shape = S;
    type DType = T;
    type ShapeOrAny = S;
    type Untyped = DynTensor;

    fn sizes(&self, _: Seal) -> &[usize] {
        self.size()
    }

    fn untyped(self, _: Seal) -> DynTensor {
        self.untyped
    }
}

#[diagnostic::do_not_recommend]
impl<'a, S: Shape, T: Element> Operand for &'a Tensor<S, T> {
    type Shape = S;
    type DType = T;
    type ShapeOrAny = S;
    type Untyped = &'a DynTensor;

    fn sizes(&self, _: Seal) -> &[usize] {
        self.size()
    }

    fn untyped(self, _: Seal) -> &'a DynTensor {
        &self.untyped
    }
}

// One impl for all numbers, so that the shape of `x * 2.0` is known before the literal's type is.
#[diagnostic::do_not_recommend]
impl<N: Into<Scalar>, D> Operand for N
where
    Ask<ScalarOf<N>>: Decide<Out = D>,
{
    type Shape = ();
    type DType = D;
    type ShapeOrAny = AnyShape;
    type Untyped = Scalar;

    fn sizes(&self, _: Seal) -> &[usize] {
        &[]
    }

    fn untyped(self, _: Seal) -> Scalar {
        self.into()
    }
}

/// The dtype of an [`Operand`] that is a plain number of the type `N`.
#[derive(Clone, Copy, Debug)]
pub struct ScalarOf<N>(PhantomData<N>);

// A type that is not a number gets no dtype, which avoids a second error about the dtype.
impl<N: Into<Scalar>> Rule for ScalarOf<N> {
    type Out = Self;
}

/// A tensor of this dtype accepts an operand of dtype `D`: the same dtype, or a number that needs no promotion.
///
/// A complex tensor accepts any number, a float tensor any real one, an integer tensor any integer, and a bool tensor a
/// bool. Other tensors reject a bool, because `a != b` compares whole tensors, so `x * (a != b)` would not apply a
/// mask.
#[diagnostic::on_unimplemented(
    message = "cannot combine a tensor of `{Self}` with an operand of `{D}`",
    label = "dtypes never convert on their own: convert one side with `to_dtype`",
    note = "if the operand is a `bool` from `==` or `!=`, which compare whole tensors, use `eq` or `ne` for a mask"
)]
pub trait Accepts<D>: Element {}

#[diagnostic::do_not_recommend]
impl<T: Element> Accepts<T> for T {}

#[diagnostic::do_not_recommend]
impl<T: Element, N: FitsIn<T>> Accepts<ScalarOf<N>> for T {}

/// A number of this type can be an operand with a tensor of `T`.
pub trait FitsIn<T> {}
impl<N: Float, T: FloatOrComplex> FitsIn<T> for N {}
impl<N: ComplexPart, P> FitsIn<Complex<P>> for Complex<N> {}
impl FitsIn<bool> for bool {}
impl<T> FitsIn<T> for Scalar {}

macro_rules! integers_fit {
    ($($integer:ty),*) => {$(
        impl<T: NumericOrComplex> FitsIn<T> for $integer {}
    )*};
}

integers_fit!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);

/// An operand of this dtype can be used in `-` with a tensor of `T`, which must be numeric.
// rustc checks an operator's impl before it knows the right side, and reports a bound that fails then with its own
// generic message. A bound on the operand's dtype is checked later, so our message is shown instead.
#[diagnostic::on_unimplemented(
    message = "cannot subtract with a tensor of `{T}` and an operand of `{Self}`",
    label = "`-` needs numbers of one dtype: convert with `to_dtype`",
    note = "if the operand is a `bool` from `==` or `!=`, which compare whole tensors, use `eq` or `ne` for a mask"
)]
pub trait Subtrahend<T> {}

#[diagnostic::do_not_recommend]
impl<T: NumericOrComplex + Accepts<D>, D> Subtrahend<T> for D {}

/// An operand of this dtype can be used in `/` with a tensor of `T`, which must be a float or complex.
#[diagnostic::on_unimplemented(
    message = "cannot divide with a tensor of `{T}` and an operand of `{Self}`",
    label = "`/` needs floats of one dtype: use `div_floor` or `div_trunc` on integers, or convert with `to_dtype`"
)]
pub trait Divisor<T> {}

#[diagnostic::do_not_recommend]
impl<T: FloatOrComplex + Accepts<D>, D> Divisor<T> for D {}

macro_rules! float_operands {
    ($($(#[$doc:meta])* $Trait:ident, by $Rule:ident: $Class:ident;)*) => {$(
        $(#[$doc])*
        #[diagnostic::on_unimplemented(
            message = "cannot use an op on floats with a tensor of `{T}` and an operand of `{Self}`",
            label = "this needs floats of one dtype: convert with `to_dtype`"
        )]
        pub trait $Trait<T> {
            /// `T`, which is left uninferred after an error, so that a second operand gives none.
            type Out;
        }

        #[diagnostic::do_not_recommend]
        impl<T, D, Out> $Trait<T> for D
        where
            AskAfter<D, $Rule<T, D>>: Decide<Out = Out>,
        {
            type Out = Out;
        }

        pub struct $Rule<T, D>(T, D);

        impl<T: $Class + Accepts<D>, D> Rule for $Rule<T, D> {
            type Out = T;
        }
    )*};
}

float_operands! {
    /// An operand of this dtype can be used with a tensor of `T` in an op on floats, such as `atan2`.
    FloatOperand, by OnFloats: Float;
    /// As [`FloatOperand`], for an op that takes complex numbers too, such as `lerp`.
    FloatOrComplexOperand, by OnFloatsOrComplex: FloatOrComplex;
}

/// The two operands have the common dtype `Out`. That of two numbers is `f32`, `i64` or `bool`, as in PyTorch.
#[diagnostic::on_unimplemented(
    message = "cannot combine operands of `{Self}` and `{D}`",
    label = "dtypes never convert on their own: convert one side with `to_dtype`"
)]
pub trait CommonDType<D> {
    /// The dtype of the result.
    type Out: Element;
}

#[diagnostic::do_not_recommend]
impl<L, R, Out: Element> CommonDType<R> for L
where
    AskAfter<R, Unifying<L, R>>: Decide<Out = Out>,
{
    type Out = Out;
}

pub struct Unifying<L, R>(L, R);

impl<T: Accepts<D>, D> Rule for Unifying<T, D> {
    type Out = T;
}

impl<N, T: Accepts<ScalarOf<N>>> Rule for Unifying<ScalarOf<N>, T> {
    type Out = T;
}

impl<N: DefaultDType, M: DefaultDType> Rule for Unifying<ScalarOf<N>, ScalarOf<M>>
where
    N::Beside<M>: Accepts<ScalarOf<N>> + Accepts<ScalarOf<M>>,
{
    type Out = N::Beside<M>;
}

/// The dtype that a number of this type gets, alone or beside another, if there is no tensor to take one from.
pub trait DefaultDType {
    type Alone;
    type Beside<Other: DefaultDType>;
}

// One impl for all floats, so that the dtype is known before the type of a literal is.
impl<N: Float> DefaultDType for N {
    type Alone = f32;
    type Beside<Other: DefaultDType> = f32;
}

macro_rules! default_dtypes {
    ($dtype:ty: $($number:ty),*) => {$(
        impl DefaultDType for $number {
            type Alone = $dtype;
            type Beside<Other: DefaultDType> = Other::Alone;
        }
    )*};
}

default_dtypes!(i64: i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);
default_dtypes!(bool: bool);
