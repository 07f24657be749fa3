//! Rules that only macros use. They have no error messages: each macro supplies one that shows its arguments.

use super::{
    broadcast::{Broadcast, BroadcastInto, SameShape},
    fixed::Fixed,
    pair::{Agree, AtMost},
    rule::Rule,
    size::{Dim, Inferred},
    tuple::{AsTuple, Shape, Sizes},
};

/// The shape `S` has exactly `N` axes.
pub struct RankIs<S, N>(pub S, pub N);

impl<S: Shape<Rank: Agree<N>>, N> Rule for RankIs<S, N> {
    type Out = S;
}

/// The shape `S` has `N` axes or more.
pub struct RankAtLeast<S, N>(pub S, pub N);

impl<S: Shape, N: AtMost<S::Rank>> Rule for RankAtLeast<S, N> {
    type Out = S;
}

/// [`SameShape`] as a rule.
pub struct EqualShapes<S, R>(pub S, pub R);

impl<S: SameShape<R>, R> Rule for EqualShapes<S, R> {
    type Out = S::Out;
}

/// [`Broadcast`] as a rule.
pub struct Broadcastable<S, R>(pub S, pub R);

impl<S: Broadcast<R>, R> Rule for Broadcastable<S, R> {
    type Out = S::Out;
}

/// [`BroadcastInto`] as a rule. Its result is `Target`.
pub struct BroadcastsTo<S, Target>(pub S, pub Target);

impl<S: BroadcastInto<Target>, Target> Rule for BroadcastsTo<S, Target> {
    type Out = Target;
}

/// Replaces the `-1` in a list of sizes with `D`.
pub trait Fill<D> {
    type Out;
}

impl<Init, D> Fill<D> for (Init, Inferred<-1>) {
    type Out = (Init, D);
}

impl<Init: Fill<D>, Last: Dim, D> Fill<D> for (Init, Last) {
    type Out = (Init::Out, Last);
}

/// Replaces each `-1` in `To` with the corresponding size of `S`, counting from the right, as `expand!` does.
pub struct KeepSourceSizes<S, To>(pub S, pub To);

impl<S: Sizes, To: Sizes<List: KeepSourceList<S::List, Out: AsTuple>>> Rule for KeepSourceSizes<S, To> {
    type Out = <<To::List as KeepSourceList<S::List>>::Out as AsTuple>::Tuple;
}

pub trait KeepSourceList<Source> {
    type Out;
}

impl<Source> KeepSourceList<Source> for () {
    type Out = ();
}

impl<Init: KeepSourceList<SInit>, SInit, SLast> KeepSourceList<(SInit, SLast)> for (Init, Inferred<-1>) {
    type Out = (Init::Out, SLast);
}

impl<Init: KeepSourceList<SInit>, Last: Dim, SInit, SLast> KeepSourceList<(SInit, SLast)> for (Init, Last) {
    type Out = (Init::Out, Last);
}

impl<Init: KeepSourceList<()>, Last: Dim> KeepSourceList<()> for (Init, Last) {
    type Out = (Init::Out, Last);
}

/// The size `D` can be the length of an array.
pub struct IsArrayLength<D>(pub D);

impl<const N: usize> Rule for IsArrayLength<Fixed<N>> {
    type Out = Fixed<N>;
}

/// `D` is a size.
pub struct IsSize<D>(D);

impl<D: Dim> Rule for IsSize<D> {
    type Out = D;
}

/// `S` is a shape.
pub struct IsShape<S>(S);

impl<S: Shape> Rule for IsShape<S> {
    type Out = S;
}
