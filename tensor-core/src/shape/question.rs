//! Questions that only macros ask. They have no message of their own: the macro words one from its arguments.

use super::{
    broadcast::{Broadcast, BroadcastInto, SameShape},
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
pub struct RankReaches<S, N>(pub S, pub N);

impl<S: Shape, N: AtMost<S::Rank>> Rule for RankReaches<S, N> {
    type Out = S;
}

/// [`SameShape`] as a question.
pub struct Same<S, R>(pub S, pub R);

impl<S: SameShape<R>, R> Rule for Same<S, R> {
    type Out = S::Out;
}

/// [`Broadcast`] as a question.
pub struct Together<S, R>(pub S, pub R);

impl<S: Broadcast<R>, R> Rule for Together<S, R> {
    type Out = S::Out;
}

/// [`BroadcastInto`] as a question. The answer is the target.
pub struct Expands<S, Target>(pub S, pub Target);

impl<S: BroadcastInto<Target>, Target> Rule for Expands<S, Target> {
    type Out = Target;
}

/// A list of sizes with `D` in place of its `-1`.
pub trait Fill<D> {
    type Out;
}

impl<Init, D> Fill<D> for (Init, Inferred<-1>) {
    type Out = (Init, D);
}

impl<Init: Fill<D>, Last: Dim, D> Fill<D> for (Init, Last) {
    type Out = (Init::Out, Last);
}

/// The sizes `To`, with each `-1` replaced by the size of `S` that it lines up with from the right.
pub struct Retained<S, To>(pub S, pub To);

impl<S: Sizes, To: Sizes<List: Retain<S::List, Out: AsTuple>>> Rule for Retained<S, To> {
    type Out = <<To::List as Retain<S::List>>::Out as AsTuple>::Tuple;
}

pub trait Retain<Source> {
    type Out;
}

impl<Source> Retain<Source> for () {
    type Out = ();
}

impl<Init: Retain<SInit>, SInit, SLast> Retain<(SInit, SLast)> for (Init, Inferred<-1>) {
    type Out = (Init::Out, SLast);
}

impl<Init: Retain<SInit>, Last: Dim, SInit, SLast> Retain<(SInit, SLast)> for (Init, Last) {
    type Out = (Init::Out, Last);
}

impl<Init: Retain<()>, Last: Dim> Retain<()> for (Init, Last) {
    type Out = (Init::Out, Last);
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
