//! Shape rules that compare two shapes axis by axis, from the right.

use super::{
    axis::CutAxis,
    last_axis::{LeadingAxes, WithLast},
    pair::{Agree, FitsInto, MaybeOne, Stretch},
    rule::{Rule, decide},
    size::Dim,
    tuple::{AsTuple, Shape, Sizes},
};

/// The two shapes broadcast together, as the operands of an elementwise op must.
///
/// Counting from the right, the sizes in each pair must be equal, or one must be 1. A named size never broadcasts, even
/// when its value is 1.
///
/// ```
/// use tenshape::{prelude::*, shapes::Broadcast};
///
/// fn shift<S: Shape + Broadcast<shape![3], Out = S>>(x: &Tensor<S>) -> Tensor<S> {
///     x + tensor![1.0, 2.0, 3.0]
/// }
///
/// assert_eq!(shift(&zeros![1, 3]), tensor![[1.0, 2.0, 3.0]]);
/// ```
#[diagnostic::on_unimplemented(
    message = "cannot broadcast shapes `{Self}` and `{R}` together",
    label = "counting from the right, each pair of sizes must be equal or hold a 1"
)]
pub trait Broadcast<R>: Sizes {
    /// The shape of the result.
    type Out: Shape;
}

decide!(impl[R: Sizes] Broadcast<R>, after R, by Broadcasting<S::List, R>);

/// The left side is a list of sizes. A scalar and a vector have impls that also take a right side of any rank.
pub struct Broadcasting<List, R>(List, R);

impl<R> Rule for Broadcasting<(), R> {
    type Out = R;
}

impl<A> Rule for Broadcasting<((), A), ()> {
    type Out = (A,);
}

impl<A: Stretch<R::Size, Out: Dim>, R: CutAxis<-1, Without: LeadingAxes>> Rule for Broadcasting<((), A), R> {
    type Out = WithLast<R, A::Out>;
}

impl<Init, A, B, R: Sizes, Out: AsTuple> Rule for Broadcasting<((Init, A), B), R>
where
    ((Init, A), B): BroadcastLists<R::List, Out = Out>,
{
    type Out = Out::Tuple;
}

/// Broadcasts two lists of sizes with [`Stretch`]. The longer list keeps its extra sizes.
pub trait BroadcastLists<R> {
    type Out;
}

impl<R> BroadcastLists<R> for () {
    type Out = R;
}

impl<Init, Last> BroadcastLists<()> for (Init, Last) {
    type Out = Self;
}

impl<Init: BroadcastLists<RInit>, Last: Stretch<RLast>, RInit, RLast> BroadcastLists<(RInit, RLast)> for (Init, Last) {
    type Out = (Init::Out, Last::Out);
}

/// The shape broadcasts to `Target` without enlarging it, as the operand of an in-place op or an assignment must.
///
/// ```
/// use tenshape::{prelude::*, shapes::BroadcastInto};
///
/// fn accumulate<S: Shape, R: Shape + BroadcastInto<S>>(total: &mut Tensor<S>, x: &Tensor<R>) {
///     *total += x;
/// }
///
/// let mut total = zeros![2, 2];
/// accumulate(&mut total, &tensor![1.0, 2.0]);
/// assert_eq!(total, tensor![[1.0, 2.0], [1.0, 2.0]]);
/// ```
#[diagnostic::on_unimplemented(
    message = "cannot broadcast shape `{Self}` into a target of shape `{Target}`",
    label = "the target cannot grow: counting from the right, each size must equal the target's or be 1"
)]
pub trait BroadcastInto<Target>: Sizes {}

#[diagnostic::do_not_recommend]
impl<S: Sizes<List: FitsIntoShape<Target>>, Target: Sizes> BroadcastInto<Target> for S {}

/// [`AllFitInto`] for a list and a shape. A vector needs only the last size, so the shape can have any rank.
pub trait FitsIntoShape<Target> {}
impl<Target> FitsIntoShape<Target> for () {}
impl<A: FitsInto<Target::Size>, Target: CutAxis<-1>> FitsIntoShape<Target> for ((), A) {}
impl<Init, A, B, Target: Sizes> FitsIntoShape<Target> for ((Init, A), B) where Self: AllFitInto<Target::List> {}

/// [`FitsInto`] for lists.
pub trait AllFitInto<Target> {}
impl<Target> AllFitInto<Target> for () {}
impl<Init: AllFitInto<TInit>, Last: FitsInto<TLast>, TInit, TLast> AllFitInto<(TInit, TLast)> for (Init, Last) {}

/// Like [`AllFitInto`], but allows extra leading sizes of 1, as PyTorch does in an assignment to a slice.
pub trait AllAssignTo<Target> {}
impl<Target> AllAssignTo<Target> for () {}
impl<Init: AllAssignTo<()>, Last: MaybeOne> AllAssignTo<()> for (Init, Last) {}
impl<Init: AllAssignTo<TInit>, Last: FitsInto<TLast>, TInit, TLast> AllAssignTo<(TInit, TLast)> for (Init, Last) {}

/// The two shapes are equal, as far as their types show. A `usize` matches any size.
///
/// ```
/// use tenshape::{prelude::*, shapes::SameShape};
///
/// fn is_zero<S: Shape + SameShape<shape![2]>>(x: &Tensor<S>) -> bool {
///     *x == zeros![2]
/// }
///
/// assert!(is_zero(&zeros![1 + 1]));
/// ```
#[diagnostic::on_unimplemented(
    message = "cannot match shape `{Self}` with shape `{R}`",
    label = "the two shapes must be the same"
)]
pub trait SameShape<R>: Sizes {
    /// The common shape. Where one side has a `usize`, it takes the other side's size.
    type Out: Shape;
}

decide!(impl[R: Sizes] SameShape<R>, after R, by Matching<S, R>);

pub struct Matching<S, R>(S, R);

impl<S: Sizes<List: AllAgree<R::List, Out: AsTuple>>, R: Sizes> Rule for Matching<S, R> {
    type Out = <<S::List as AllAgree<R::List>>::Out as AsTuple>::Tuple;
}

/// [`Agree`] for two lists of the same length.
pub trait AllAgree<R> {
    type Out;
}

impl AllAgree<()> for () {
    type Out = ();
}

impl<Init: AllAgree<RInit>, Last: Agree<RLast>, RInit, RLast> AllAgree<(RInit, RLast)> for (Init, Last) {
    type Out = (Init::Out, Last::Out);
}
