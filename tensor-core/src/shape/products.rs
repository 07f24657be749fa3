//! Shape rules for the products other than `matmul`.

use super::{
    axes::{AxisList, Remains, TakeFrom},
    axis::{CutAxis, DropLast, HasAxis},
    broadcast::{AllAgree, Broadcast},
    fixed::Fixed,
    missing_axis::{at_axis, for_unusable_axes},
    pair::Agree,
    rule::{Rule, decide},
    size::Dim,
    tuple::{AsTuple, Joined, List, Shape, Sizes},
};

/// The two shapes can be multiplied size by size from the right, as [`kron`](crate::Tensor::kron) and
/// [`tile`](crate::Tensor::tile) do. Any two can.
#[diagnostic::on_unimplemented(
    message = "cannot multiply the sizes of shapes `{Self}` and `{R}`",
    label = "both must be shapes of a known rank, such as `size![2, 3]`"
)]
pub trait Tile<R>: Shape {
    /// The products.
    type Out: Shape;
}

decide!(impl[R: Sizes] Tile<R>, after R, by Tiling<S, R>);

pub struct Tiling<S, R>(S, R);

impl<S: Sizes<List: MultiplyLists<R::List, Out: AsTuple>>, R: Sizes> Rule for Tiling<S, R> {
    type Out = <<S::List as MultiplyLists<R::List>>::Out as AsTuple>::Tuple;
}

/// [`Tile`] for lists.
pub trait MultiplyLists<R> {
    type Out;
}

impl<R> MultiplyLists<R> for () {
    type Out = R;
}

impl<Init, Last> MultiplyLists<()> for (Init, Last) {
    type Out = Self;
}

impl<Init: MultiplyLists<RInit>, Last: Dim, RInit, RLast: Dim> MultiplyLists<(RInit, RLast)> for (Init, Last) {
    type Out = (Init::Out, Last::Times<RLast>);
}

/// The two shapes hold vectors of 3 along the axis `DIM`, as [`cross`](crate::AlongAxis::cross) requires.
#[diagnostic::on_unimplemented(
    message = "cannot take cross products along axis {DIM} of shapes `{Self}` and `{R}`",
    label = "they must have the same rank, and the size 3 there, and their other sizes must broadcast"
)]
pub trait Cross<R, const DIM: isize>: Shape {
    /// The shape of the products.
    type Out: Shape;
}

decide!(impl[R: Sizes, const DIM: isize] Cross<R, DIM>, after R, by Crossing<S, R, DIM>, along DIM);
for_unusable_axes! { at_axis Cross<R, _> { type Out = S; } }

pub struct Crossing<S, R, const DIM: isize>(S, R);

impl<S, R, const DIM: isize> Rule for Crossing<S, R, DIM>
where
    S: CutAxis<DIM, Size: Agree<Fixed<3>>> + Broadcast<R>,
    R: CutAxis<DIM, Size: Agree<Fixed<3>>>,
    S::List: DropLast<R::List, Out = ()>,
{
    type Out = <S as Broadcast<R>>::Out;
}

/// The two shapes broadcast to one of the first's rank that has the axis `DIM`, as
/// [`cosine_similarity`](crate::AlongAxis::cosine_similarity) requires.
#[diagnostic::on_unimplemented(
    message = "cannot compare the vectors along axis {DIM} of shapes `{Self}` and `{R}`",
    label = "the first must have this axis and at least the rank of the second, and the two must broadcast"
)]
pub trait CompareAlong<R, const DIM: isize>: Shape {
    /// The broadcast shape, without the axis.
    type Out: Shape;
}

decide!(impl[R: Sizes, const DIM: isize] CompareAlong<R, DIM>, after R, by Comparing<S, R, DIM>, along DIM);
for_unusable_axes! { at_axis CompareAlong<R, _> { type Out = S; } }

pub struct Comparing<S, R, const DIM: isize>(S, R);

impl<S, R: Sizes, Both: HasAxis<DIM>, const DIM: isize> Rule for Comparing<S, R, DIM>
where
    S: Broadcast<R, Out = Both>,
    S::List: DropLast<R::List>,
{
    type Out = Both::Without;
}

/// The axes `A` of the shape have the sizes of the axes `B` of `R`, as [`tensordot`](crate::Tensor::tensordot) requires.
#[diagnostic::on_unimplemented(
    message = "cannot contract axes `{A}` of shape `{Self}` with axes `{B}` of shape `{R}`",
    label = "the two lists must pair axes of equal sizes, and at most 8 axes may remain"
)]
pub trait Contract<R, A, B>: Shape {
    /// The remaining sizes of both shapes.
    type Out: Shape;
}

decide!(impl[R: Sizes, A, B] Contract<R, A, B>, after B, by Contracting<S, R, A, B>);

pub struct Contracting<S, R, A, B>(S, R, A, B);

impl<S, R, A: AxisList, B: AxisList, Paired, Left: List, Right: List> Rule for Contracting<S, R, A, B>
where
    B::List: TakeFrom<R, Taken = Paired, Rest: Remains<Dropped = Right>>,
    A::List: TakeFrom<S, Taken: AllAgree<Paired>, Rest: Remains<Dropped = Left>>,
    Joined<Left, Right>: AsTuple,
{
    type Out = <Joined<Left, Right> as AsTuple>::Tuple;
}
