//! The shapes and dtypes of the values in a formula. They follow the bounds of the ordinary methods.

use std::marker::PhantomData;

use tenshape_macros::brief_bounds;

use super::Entry;
use crate::{
    Element, Float, Numeric, Scalar,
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
    /// A class of dtypes, and a kind of result.
    type Signature;
}

pub struct Elements;
pub struct Numerics;
pub struct Floats;

/// The dtypes that an op takes, under the names that the table has for them.
pub mod classes {
    pub use super::{Elements as Element, Floats as Float, Numerics as Numeric};
}

/// The dtype that an op gives.
pub mod results {
    pub struct Same;
    pub struct Bool;
    pub struct Sum;
}

#[diagnostic::on_unimplemented(
    message = "cannot use this op with a tensor of `{Self}`",
    label = "it needs `{Class}`: convert the tensor first, with `to_dtype`"
)]
pub trait Within<Class> {}
#[diagnostic::do_not_recommend]
impl<T: Element> Within<Elements> for T {}
#[diagnostic::do_not_recommend]
impl<T: Numeric> Within<Numerics> for T {}
#[diagnostic::do_not_recommend]
impl<T: Float> Within<Floats> for T {}

// The next traits only look types up. `Checked` is what a rule puts its bound on, so that an error is about dtypes
// and not about these traits. Where run time does the checking, it is a type that meets the bound.

/// What an op that `Yields` gives for such operands.
pub trait Gives<Yields> {
    type Out;
    type Checked;
}

/// Two values can be operands of one op.
#[diagnostic::on_unimplemented(
    message = "cannot fuse a `Tensor` with a `DynTensor`",
    label = "convert one of them, with `typed` or `into_dyn`"
)]
pub trait Mixes<Other> {
    type Out;
    type Checked;
}

/// Such a value can be the condition that chooses among `Values`.
#[diagnostic::on_unimplemented(
    message = "cannot tell the dtype of this choice",
    label = "one branch must be a tensor, of the same kind as the mask"
)]
pub trait Chooses<Values> {
    type Out;
    type Checked;
}

macro_rules! answers {
    ($([$($generics:tt)*] $type:ty: $rule:path => $out:ty, $checked:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> $rule for $type {
            type Out = $out;
            type Checked = $checked;
        }
    )*};
}
answers! {
    [T] Typed<T>: Gives<results::Same> => Self, T;
    [T] Typed<T>: Gives<results::Bool> => Typed<bool>, T;
    [T: Element] Typed<T>: Gives<results::Sum> => Typed<T::Sum>, T;
    [Yields] Untyped: Gives<Yields> => Self, f32;
    [Yields, N] ScalarOf<N>: Gives<Yields> => ScalarOf<Scalar>, f32;

    [T, U] Typed<T>: Mixes<Typed<U>> => Self, (T, U);
    [T, N] Typed<T>: Mixes<ScalarOf<N>> => Self, (T, ScalarOf<N>);
    [T, N] ScalarOf<N>: Mixes<Typed<T>> => Typed<T>, (T, Self);
    [N, M] ScalarOf<N>: Mixes<ScalarOf<M>> => ScalarOf<Scalar>, (f32, f32);
    [] Untyped: Mixes<Untyped> => Self, (f32, f32);
    [N] Untyped: Mixes<ScalarOf<N>> => Self, (f32, f32);
    [N] ScalarOf<N>: Mixes<Untyped> => Untyped, (f32, f32);

    [M, T] Typed<M>: Chooses<Typed<T>> => Typed<T>, M;
    [] Untyped: Chooses<Untyped> => Self, bool;
    [N] Untyped: Chooses<ScalarOf<N>> => Self, bool;
    [N, Values] ScalarOf<N>: Chooses<Values> => Values, bool;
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

/// The shape and dtype that two operands have between them.
#[brief_bounds]
pub fn meet<S, R, Out: Shape, D, E, F, T: Accepts<U>, U>(_: Term<S, D>, _: Term<R, E>) -> Term<Out, F>
where
    S: Broadcast<R, Out = Out>,
    D: Mixes<E, Out = F, Checked = (T, U)>,
{
    never()
}

#[brief_bounds]
pub fn choose<S, R, Out: Shape, D, E, F, M: MaskElement>(_mask: Term<S, D>, _values: Term<R, E>) -> Term<Out, F>
where
    S: Broadcast<R, Out = Out>,
    D: Chooses<E, Out = F, Checked = M>,
{
    never()
}

/// The dtypes that the op `Name` takes and gives, if it has `N` operands.
#[brief_bounds]
pub fn signature<Name: Fusable<N, Signature = Out>, Out, const N: usize>(_: Entry<Name>, _: [(); N]) -> Out {
    never()
}

#[brief_bounds]
pub fn apply<Class, Yields, S, D, T: Within<Class>>(_: (Class, Yields), _: Term<S, D>) -> Term<S, D::Out>
where
    D: Gives<Yields, Checked = T>,
{
    never()
}

#[brief_bounds]
pub fn keep<S, D: IsTensor>(_: Term<S, D>) -> Term<S, D> {
    never()
}

#[brief_bounds]
pub fn sum<S, D: Gives<results::Sum>>(_: Term<S, D>) -> Term<(), D::Out> {
    never()
}

#[brief_bounds]
pub fn mean<S, D: Gives<results::Same, Checked = T>, T: Float>(_: Term<S, D>) -> Term<(), D> {
    never()
}

#[brief_bounds]
pub fn store<S, R: BroadcastInto<S>, D, E, T: Accepts<U>, U>(_target: Term<S, D>, _value: Term<R, E>) -> Term<S, D>
where
    D: Mixes<E, Checked = (T, U)>,
{
    never()
}
