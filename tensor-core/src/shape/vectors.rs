//! Shape rules for ops that treat a vector in one way, and a shape of higher rank in another.

use super::{
    broadcast::AllAgree,
    fixed::One,
    pair::{Agree, FitsInto},
    size::Dim,
    tuple::{Shape, Sizes},
};

/// The shape is a vector or a square matrix, which [`diag`](crate::Tensor::diag) turns into each other.
#[diagnostic::on_unimplemented(
    message = "cannot take `diag` of shape `{Self}`",
    label = "it needs a vector or a square matrix: for any other diagonal, use `diagonal!`"
)]
pub trait Diag: Shape {
    /// The other of the two.
    type Out: Shape;
}

#[diagnostic::do_not_recommend]
impl<N: Dim> Diag for (N,) {
    type Out = (N, N);
}

#[diagnostic::do_not_recommend]
impl<N: Dim + Agree<M, Out: Dim>, M: Dim> Diag for (N, M) {
    type Out = (<N as Agree<M>>::Out,);
}

/// The shape is `[variables, observations]` or `[observations]`, as [`cov`](crate::Tensor::cov) requires.
#[diagnostic::on_unimplemented(
    message = "cannot take the covariances of shape `{Self}`",
    label = "it must be `[variables, observations]`, or `[observations]` for one variable"
)]
pub trait Covariance: Shape {
    /// The last size.
    type Observations: Dim;
    /// `[variables, variables]`, or a scalar.
    type Out: Shape;
}

#[diagnostic::do_not_recommend]
impl<N: Dim> Covariance for (N,) {
    type Observations = N;
    type Out = ();
}

#[diagnostic::do_not_recommend]
impl<V: Dim, N: Dim> Covariance for (V, N) {
    type Observations = N;
    type Out = (V, V);
}

/// Sequences of this shape can be searched for values of the shape `Values`, by
/// [`searchsorted`](crate::Tensor::searchsorted).
#[diagnostic::on_unimplemented(
    message = "cannot search sequences of shape `{Self}` for values of shape `{Values}`",
    label = "all sizes but the last must be the same, unless the sequence is a vector"
)]
pub trait Search<Values>: Shape {}

#[diagnostic::do_not_recommend]
impl<S: Shape<List: SearchLists<Values::List>>, Values: Sizes> Search<Values> for S {}

pub trait SearchLists<Values> {}
impl<N, Values> SearchLists<Values> for ((), N) {}
impl<Init, Rows, N, Batch, M> SearchLists<(Batch, M)> for ((Init, Rows), N) where (Init, Rows): AllAgree<Batch> {}

/// A weight of the shape `Weight` holds one slope, or one for each channel of this shape, as
/// [`prelu`](crate::Tensor::prelu) requires.
#[diagnostic::on_unimplemented(
    message = "cannot apply slopes of shape `{Weight}` to shape `{Self}`",
    label = "there must be one slope, or one for each channel of `[batch, channels, ..]`"
)]
pub trait Slopes<Weight>: Shape {}

#[diagnostic::do_not_recommend]
impl<S: Shape<List: Channels>, Weight: Sizes<List: PerChannel<<S::List as Channels>::Count>>> Slopes<Weight> for S {}

/// The second size of a list, or 1 if it has none.
pub trait Channels {
    type Count;
}

impl Channels for () {
    type Count = One;
}

impl<A> Channels for ((), A) {
    type Count = One;
}

impl<A, B> Channels for (((), A), B) {
    type Count = B;
}

impl<Init, A, B, C> Channels for (((Init, A), B), C)
where
    ((Init, A), B): Channels,
{
    type Count = <((Init, A), B) as Channels>::Count;
}

pub trait PerChannel<Count> {}
impl<Count> PerChannel<Count> for () {}
impl<N: FitsInto<Count>, Count> PerChannel<Count> for ((), N) {}
