//! Shape rules for concatenation, and for gather, scatter and the other ops that take a tensor of indices.

use super::{
    axis::{CutAxis, HasAxis, Resized},
    broadcast::{Broadcast, SameShape},
    fixed::{Fixed, One},
    form::Matrices,
    missing_axis::{InRange, at_axis, for_unusable_axes},
    pair::{Agree, AtMost, MaybeOne},
    rule::{AskAfter, Decide, Rule, decide},
    size::Dim,
    tuple::{AtLeastVector, NotScalar, Shape, Sizes},
};

/// The two shapes differ at most in the axis `DIM`, so [`cat!`](crate::cat) can join them along it.
///
/// ```
/// use tenshape::{prelude::*, shapes::{Cat, CutAxis}};
///
/// fn twice<S: CutAxis<0> + Cat<S, 0, Out = S>>(x: &Tensor<S>) -> Tensor<S::With<usize>> {
///     cat!([x, x], dim = 0)
/// }
///
/// assert_eq!(twice(&zeros![2, 3]).size(), [4, 3]);
/// ```
#[diagnostic::on_unimplemented(
    message = "cannot concatenate shapes `{Self}` and `{R}` along axis {DIM}",
    label = "both shapes must have this axis, and agree in every other"
)]
pub trait Cat<R, const DIM: isize>: Shape {
    /// `Self`, except that a `usize` on any other axis takes the size from `R`.
    type Out: CutAxis<DIM>;
    /// The size that `R` adds to the axis.
    type Added: Dim;
}

#[diagnostic::do_not_recommend]
impl<S: Shape, R, Out: CutAxis<DIM>, Added: Dim, const DIM: isize> Cat<R, DIM> for S
where
    AskAfter<R, Joining<S, R, DIM>>: Decide<Out = (Out, Added)>,
{
    type Out = Out;
    type Added = Added;
}

pub struct Joining<S, R, const DIM: isize>(S, R);

impl<S: Matrices + CutAxis<DIM>, R: Matrices + CutAxis<DIM>, const DIM: isize> Rule for Joining<S, R, DIM>
where
    S: SameShape<R::With<usize>>,
{
    type Out = (<S as SameShape<R::With<usize>>>::Out, R::Size);
}

impl<A, B, const DIM: isize> Rule for Joining<(A,), (B,), DIM>
where
    (A,): CutAxis<DIM>,
{
    type Out = ((A,), B);
}

// As in PyTorch, a tensor of shape `[0]` can be concatenated with any other.
impl<S: Matrices + CutAxis<DIM>, const DIM: isize> Rule for Joining<S, (Fixed<0>,), DIM> {
    type Out = (S, Fixed<0>);
}

impl<R: Matrices + CutAxis<DIM>, const DIM: isize> Rule for Joining<(Fixed<0>,), R, DIM> {
    type Out = (R::With<Fixed<0>>, R::Size);
}

/// The shape has the axis `DIM`, and the index shape `I` is a vector, as `index_select` requires.
#[diagnostic::on_unimplemented(
    message = "cannot select along axis {DIM} of shape `{Self}` with indices of shape `{I}`",
    label = "the shape must have this axis, and the indices must be a vector"
)]
pub trait IndexSelect<I, const DIM: isize>: Shape {
    /// The shape with the axis's size set to the number of indices.
    type Out: Shape;
}

decide!(impl[I, const DIM: isize] IndexSelect<I, DIM>, after I, by Selecting<S, I, DIM>, along DIM);
for_unusable_axes! { at_axis IndexSelect<I, _> { type Out = S; } }

pub struct Selecting<S, I, const DIM: isize>(S, I);

impl<S: NotScalar + HasAxis<DIM>, I: Indices, const DIM: isize> Rule for Selecting<S, I, DIM> {
    type Out = S::With<I::Length>;
}

impl<I: Indices<Length: MaybeOne>, const DIM: isize> Rule for Selecting<(), I, DIM>
where
    (): HasAxis<DIM>,
{
    type Out = ();
}

/// The shape of a list of indices.
pub trait Indices {
    type Length: Dim;
}

impl Indices for () {
    type Length = One;
}

impl<N: Dim> Indices for (N,) {
    type Length = N;
}

/// A source of shape `R` has one slice along the axis `DIM` for each index in `I`, as `index_add` requires.
#[diagnostic::on_unimplemented(
    message = "cannot add shape `{R}` along axis {DIM} of shape `{Self}` with indices of shape `{I}`",
    label = "the source must have the target's shape, but for one slice along this axis for each index"
)]
pub trait IndexAdd<I, R, const DIM: isize>: Shape {}

#[diagnostic::do_not_recommend]
impl<S: IndexSelect<I, DIM, Out = Slices>, Slices, I, R: Fills<Slices>, const DIM: isize> IndexAdd<I, R, DIM> for S where
    (): InRange<DIM>
{
}
for_unusable_axes! { at_axis IndexAdd<I, R, _> {} }

/// As [`IndexAdd`], for `index_copy`.
#[diagnostic::on_unimplemented(
    message = "cannot copy shape `{R}` along axis {DIM} of shape `{Self}` with indices of shape `{I}`",
    label = "the source must have the target's shape, but for one slice along this axis for each index"
)]
pub trait IndexCopy<I, R, const DIM: isize>: Shape {}

#[diagnostic::do_not_recommend]
impl<S: IndexAdd<I, R, DIM>, I, R, const DIM: isize> IndexCopy<I, R, DIM> for S where (): InRange<DIM> {}
for_unusable_axes! { at_axis IndexCopy<I, R, _> {} }

/// The shape has the axis `DIM`, the index shape `I` is a vector, and `R` is a scalar, as `index_fill` requires.
#[diagnostic::on_unimplemented(
    message = "cannot fill along axis {DIM} of shape `{Self}` with indices of shape `{I}` and a value of shape `{R}`",
    label = "the shape must have this axis, the indices must be a vector, and the value a number or a scalar"
)]
pub trait IndexFill<I, R, const DIM: isize>: Shape {}

#[diagnostic::do_not_recommend]
impl<S: HasAxis<DIM>, I: Indices, R: SameShape<()>, const DIM: isize> IndexFill<I, R, DIM> for S where (): InRange<DIM> {}
for_unusable_axes! { at_axis IndexFill<I, R, _> {} }

/// Stands for the shape of a number, where that takes whatever shape is needed.
pub struct AnyShape;

/// A source of this shape has exactly the elements of `Target`.
pub trait Fills<Target> {}
impl<Target> Fills<Target> for AnyShape {}
impl<R: Sizes, Target: SameShape<R>> Fills<Target> for R {}

/// The index shape `I` has the same rank, and broadcasts with the shape in every axis but `DIM`, as `take_along_dim`
/// requires.
#[diagnostic::on_unimplemented(
    message = "cannot take along axis {DIM} of shape `{Self}` with indices of shape `{I}`",
    label = "the indices must have as many axes as the tensor, and broadcast with it in every axis but this one"
)]
pub trait TakeAlong<I, const DIM: isize>: Shape {
    /// The broadcast shape, with the size of the indices in the axis.
    type Out: Shape;
}

decide!(impl[I, const DIM: isize] TakeAlong<I, DIM>, after I, by Taking<S, I, DIM>, along DIM);
for_unusable_axes! { at_axis TakeAlong<I, _> { type Out = S; } }

pub struct Taking<S, I, const DIM: isize>(S, I);

impl<S: HasAxis<DIM, Kept: Broadcast<I>, Rank: Agree<I::Rank>>, I: Shape, const DIM: isize> Rule for Taking<S, I, DIM> {
    type Out = <S::Kept as Broadcast<I>>::Out;
}

/// The shape is a matrix with a bag of indices in each row, as [`embedding_bag`](crate::Tensor::embedding_bag) requires.
#[diagnostic::on_unimplemented(
    message = "cannot take indices of shape `{Self}` as bags",
    label = "they must be a matrix with a bag in each row: for a vector, use the method that ends in `_with_offsets`"
)]
pub trait Bags: Shape {
    /// The number of bags.
    type Count: Dim;
}

#[diagnostic::do_not_recommend]
impl<Count: Dim, Length: Dim> Bags for (Count, Length) {
    type Count = Count;
}

/// The index shape `I` has the same rank, and is no larger on any axis but `DIM`, as `gather` requires.
#[diagnostic::on_unimplemented(
    message = "cannot gather along axis {DIM} of shape `{Self}` with indices of shape `{I}`",
    label = "the indices must have as many axes as the tensor, and be no larger in any axis but this one"
)]
pub trait Gather<I, const DIM: isize>: Shape {
    /// The shape of the indices.
    type Out: Shape;
}

decide!(impl[I, const DIM: isize] Gather<I, DIM>, after I, by Gathering<S, I, DIM>, along DIM);
for_unusable_axes! { at_axis Gather<I, _> { type Out = S; } }

pub struct Gathering<S, I, const DIM: isize>(S, I);

impl<S: AtLeastVector<Padded: HasAxis<DIM>>, I: Within<Resized<S::Padded, DIM, usize>>, const DIM: isize> Rule
    for Gathering<S, I, DIM>
{
    type Out = I;
}

/// The index shape `I` meets the rule of [`Gather`], and is no larger than the source shape `R`, as `scatter` requires.
#[diagnostic::on_unimplemented(
    message = "cannot scatter shape `{R}` along axis {DIM} of shape `{Self}` with indices of shape `{I}`",
    label = "all need as many axes; the indices can be no larger than the source, nor than the target off this axis"
)]
pub trait Scatter<I, R, const DIM: isize>: Shape {}

#[diagnostic::do_not_recommend]
impl<S: Gather<I, DIM>, I, R: Covers<I>, const DIM: isize> Scatter<I, R, DIM> for S where (): InRange<DIM> {}
for_unusable_axes! { at_axis Scatter<I, R, _> {} }

/// A source shape has an element for each index in `I`. A scalar is used for all of them.
pub trait Covers<I> {}
impl<I> Covers<I> for () {}
impl<R: NotScalar, I: Within<R>> Covers<I> for R {}

/// The shape has the same rank as `R`, and is no larger on any axis.
pub trait Within<R> {}
impl<S: AtLeastVector<Padded: Sizes<List: AllAtMost<R::List>>>, R: Sizes> Within<R> for S {}

/// [`AtMost`] for two lists of the same length.
pub trait AllAtMost<R> {}
impl AllAtMost<()> for () {}
impl<Init: AllAtMost<RInit>, Last: AtMost<RLast>, RInit, RLast> AllAtMost<(RInit, RLast)> for (Init, Last) {}
