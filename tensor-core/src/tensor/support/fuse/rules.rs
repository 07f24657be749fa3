//! The shape and dtype rules for the values in a formula. They mirror the bounds of the ordinary methods.

use std::marker::PhantomData;

use tenshape_macros::brief_bounds;

use super::NamedOp;
use crate::{
    Bitwise, Element, Float, FloatOrComplex, Integer, Numeric, NumericOrComplex, Ordered, Scalar,
    shape::{Broadcast, BroadcastInto, Shape},
    tensor::{Accepts, MaskElement, ScalarOf, support::never},
};

/// A value of the shape `S`. `D` is [`Typed`], [`Untyped`] or [`ScalarOf`]; the last two have the shape `()`.
pub struct Term<S, D>(PhantomData<(S, D)>);

/// A `Tensor` of `T`.
pub struct Typed<T>(PhantomData<T>);

/// A `DynTensor`.
pub struct Untyped;

#[diagnostic::on_unimplemented(
    message = "cannot fuse this call of `{Self}`",
    label = "expected an elementwise op with all its operands; compute anything else first, or inside `{{ }}`"
)]
pub trait Fusable<const OPERANDS: usize> {
    /// The dtypes that the op accepts, from [`classes`], and the dtype that it returns, from [`results`].
    type Signature;
}

pub struct Elements;
pub struct Reals;
pub struct NumericsOrComplex;
pub struct FloatsOrComplex;
pub struct Numerics;
pub struct Floats;
pub struct Integers;
pub struct IntegersOrBools;

/// The sets of dtypes that an op can accept, under their names in the op table.
pub mod classes {
    pub use super::{
        Elements as Element, Floats as Float, FloatsOrComplex as FloatOrComplex, Integers as Integer,
        IntegersOrBools as Bitwise, Numerics as Numeric, NumericsOrComplex as NumericOrComplex, Reals as Ordered,
    };
}

/// The dtypes that an op can return.
pub mod results {
    pub struct Same;
    pub struct Bool;
    pub struct Sum;
    pub struct Real;
}

#[diagnostic::on_unimplemented(
    message = "cannot use this op with a tensor of `{Self}`",
    label = "it needs `{Class}`: convert the tensor first, with `to_dtype`"
)]
pub trait Within<Class> {}
#[diagnostic::do_not_recommend]
impl<T: Element> Within<Elements> for T {}
#[diagnostic::do_not_recommend]
impl<T: Ordered> Within<Reals> for T {}
#[diagnostic::do_not_recommend]
impl<T: NumericOrComplex> Within<NumericsOrComplex> for T {}
#[diagnostic::do_not_recommend]
impl<T: FloatOrComplex> Within<FloatsOrComplex> for T {}
#[diagnostic::do_not_recommend]
impl<T: Numeric> Within<Numerics> for T {}
#[diagnostic::do_not_recommend]
impl<T: Float> Within<Floats> for T {}
#[diagnostic::do_not_recommend]
impl<T: Integer> Within<Integers> for T {}
#[diagnostic::do_not_recommend]
impl<T: Bitwise> Within<IntegersOrBools> for T {}

/// Stands for a dtype that is only known at run time, so it is within every class.
pub struct Unchecked;
#[diagnostic::do_not_recommend]
impl<Class> Within<Class> for Unchecked {}

// The next traits only look up types. A rule puts its bound on `Checked`, so that errors are about dtypes and not about
// these traits. For operands that are checked at run time, `Checked` is any type that meets the bound.

/// The dtype of an op's result, for operands of this dtype. `Returns` is one of [`results`].
pub trait ResultDType<Returns> {
    type Out;
    type Checked;
}

/// The two values can be operands of the same op.
#[diagnostic::on_unimplemented(
    message = "cannot fuse a `Tensor` with a `DynTensor`",
    label = "convert one of them, with `typed` or `into_dyn`"
)]
pub trait CombinesWith<Other> {
    type Out;
    type Checked;
}

/// This value can be the condition that selects between `Values`.
#[diagnostic::on_unimplemented(
    message = "cannot tell the dtype of this choice",
    label = "one branch must be a tensor, of the same kind as the mask"
)]
pub trait Selects<Values> {
    type Out;
    type Checked;
}

macro_rules! lookups {
    ($([$($generics:tt)*] $type:ty: $rule:path => $out:ty, $checked:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> $rule for $type {
            type Out = $out;
            type Checked = $checked;
        }
    )*};
}
lookups! {
    [T] Typed<T>: ResultDType<results::Same> => Self, T;
    [T] Typed<T>: ResultDType<results::Bool> => Typed<bool>, T;
    [T: Element] Typed<T>: ResultDType<results::Sum> => Typed<T::Sum>, T;
    [T: Element] Typed<T>: ResultDType<results::Real> => Typed<T::Real>, T;
    [Returns] Untyped: ResultDType<Returns> => Self, Unchecked;
    [Returns, N] ScalarOf<N>: ResultDType<Returns> => ScalarOf<Scalar>, Unchecked;

    [T, U] Typed<T>: CombinesWith<Typed<U>> => Self, (T, U);
    [T, N] Typed<T>: CombinesWith<ScalarOf<N>> => Self, (T, ScalarOf<N>);
    [T, N] ScalarOf<N>: CombinesWith<Typed<T>> => Typed<T>, (T, Self);
    [N, M] ScalarOf<N>: CombinesWith<ScalarOf<M>> => ScalarOf<Scalar>, (f32, f32);
    [] Untyped: CombinesWith<Untyped> => Self, (f32, f32);
    [N] Untyped: CombinesWith<ScalarOf<N>> => Self, (f32, f32);
    [N] ScalarOf<N>: CombinesWith<Untyped> => Untyped, (f32, f32);

    [M, T] Typed<M>: Selects<Typed<T>> => Typed<T>, M;
    [] Untyped: Selects<Untyped> => Self, bool;
    [N] Untyped: Selects<ScalarOf<N>> => Self, bool;
    [N, Values] ScalarOf<N>: Selects<Values> => Values, bool;
}

#[diagnostic::on_unimplemented(message = "cannot fuse a formula of plain numbers", label = "this depends on no tensor")]
pub trait IsTensor {}
#[diagnostic::do_not_recommend]
impl<T> IsTensor for Typed<T> {}
#[diagnostic::do_not_recommend]
impl IsTensor for Untyped {}

pub fn term<T>(_: PhantomData<T>) -> T {
    never()
}

/// The common shape and dtype of two operands.
#[brief_bounds]
pub fn combine<S, R, Out: Shape, D, E, F, T: Accepts<U>, U>(_: Term<S, D>, _: Term<R, E>) -> Term<Out, F>
where
    S: Broadcast<R, Out = Out>,
    D: CombinesWith<E, Out = F, Checked = (T, U)>,
{
    never()
}

#[brief_bounds]
pub fn select<S, R, Out: Shape, D, E, F, M: MaskElement>(_mask: Term<S, D>, _values: Term<R, E>) -> Term<Out, F>
where
    S: Broadcast<R, Out = Out>,
    D: Selects<E, Out = F, Checked = M>,
{
    never()
}

/// Looks up the dtypes that the op `Name` accepts and returns, and checks that it takes `N` operands.
#[brief_bounds]
pub fn signature<Name: Fusable<N, Signature = Out>, Out, const N: usize>(_: NamedOp<Name>, _: [(); N]) -> Out {
    never()
}

#[brief_bounds]
pub fn apply<Class, Returns, S, D, T: Within<Class>>(_: (Class, Returns), _: Term<S, D>) -> Term<S, D::Out>
where
    D: ResultDType<Returns, Checked = T>,
{
    never()
}

#[brief_bounds]
pub fn keep<S, D: IsTensor>(_: Term<S, D>) -> Term<S, D> {
    never()
}

#[brief_bounds]
pub fn sum<S, D: ResultDType<results::Sum>>(_: Term<S, D>) -> Term<(), D::Out> {
    never()
}

#[brief_bounds]
pub fn mean<S, D: ResultDType<results::Same, Checked = T>, T: Within<FloatsOrComplex>>(_: Term<S, D>) -> Term<(), D> {
    never()
}

#[brief_bounds]
pub fn store<S, R: BroadcastInto<S>, D, E, T: Accepts<U>, U>(_target: Term<S, D>, _value: Term<R, E>) -> Term<S, D>
where
    D: CombinesWith<E, Checked = (T, U)>,
{
    never()
}
