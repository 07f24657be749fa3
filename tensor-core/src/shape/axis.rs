//! Shape rules for ops that take an axis by number. A negative axis counts from the end.

use super::{
    broadcast::{Broadcast, BroadcastInto},
    count::AsSize,
    fixed::One,
    missing_axis::{at_axis, for_unusable_axes},
    pair::{MaybeOne, Rigid},
    rule::{Rule, decide},
    size::Dim,
    tuple::{AsTuple, AtLeastVector, Joined, List, Shape, Sizes},
};

/// The shape has the axis `DIM`, as reductions and softmax require. As in PyTorch, a scalar accepts 0 and -1.
///
/// ```
/// use tenshape::{prelude::*, shapes::HasAxis};
///
/// fn center<S: HasAxis<-1>>(x: &Tensor<S>) -> Tensor<S> {
///     x - x.mean_keepdim::<-1>()
/// }
///
/// assert_eq!(center(&tensor![1.0, 3.0]), tensor![-1.0, 1.0]);
/// ```
#[diagnostic::on_unimplemented(
    message = "cannot use axis {DIM} of shape `{Self}`",
    label = "a shape of `n` sizes has the axes `0..n`, or `-n..0` from the end"
)]
pub trait HasAxis<const DIM: isize>: Shape + Broadcast<<Self as HasAxis<DIM>>::Kept, Out = Self> {
    /// The size of the axis.
    type Size: Dim;
    /// The shape without the axis.
    type Without: Shape;
    /// The shape with the axis's size set to 1.
    type Kept: Shape + BroadcastInto<Self>;
    /// The shape with the axis's size set to `D`.
    type With<D: Dim>: Shape;
}

/// The shape has the axis `DIM`, as slicing and concatenation require. Unlike [`HasAxis`], it excludes scalars.
///
/// ```
/// use tenshape::{prelude::*, shapes::CutAxis};
///
/// fn last<S: CutAxis<0>>(x: &Tensor<S>) -> Tensor<S::Slice> {
///     x.select::<0>(-1)
/// }
///
/// assert_eq!(last(&tensor![[1.0, 2.0], [3.0, 4.0]]), tensor![3.0, 4.0]);
/// ```
#[diagnostic::on_unimplemented(
    message = "cannot use axis {DIM} of shape `{Self}`",
    label = "a shape of `n` sizes has the axes `0..n`, or `-n..0` from the end"
)]
pub trait CutAxis<const DIM: isize>: HasAxis<DIM> {
    /// The shape of one slice along the axis: the shape without that axis.
    type Slice: Shape;
}

/// A new axis can be inserted into the shape at position `DIM`, as `unsqueeze` and `stack!` require.
///
/// ```
/// use tenshape::{prelude::*, shapes::NewAxis};
///
/// fn batched<S: NewAxis<0>>(x: &Tensor<S>) -> Tensor<S::Inserted<dim![1]>> {
///     x.unsqueeze::<0>()
/// }
///
/// assert_eq!(batched(&zeros![3]).size(), [1, 3]);
/// ```
#[diagnostic::on_unimplemented(
    message = "cannot insert an axis at {DIM} in shape `{Self}`",
    label = "the position must be an axis of the result, which can have at most 8"
)]
pub trait NewAxis<const DIM: isize>: Shape {
    /// The shape with a new axis of size `D`.
    type Inserted<D: Dim>: Shape;
}

/// The sizes on each side of the axis `DIM`.
pub trait Around<const DIM: isize> {
    type Before: Sizes;
    type After: Sizes;
}

macro_rules! axes {
    ([$($before:ident)*]) => {};
    ([$($before:ident)*] $size:ident $front:tt $back:literal $(, $after:ident $fronts:tt $backs:literal)*) => {
        axes!(@at $front [$($before)*] $size [$($after)*]);
        axes!(@at $back [$($before)*] $size [$($after)*]);
        axes!([$($before)* $size] $($after $fronts $backs),*);
    };
    (@at $dim:literal [$($before:ident)*] $size:ident [$($after:ident)*]) => {
        #[diagnostic::do_not_recommend]
        impl<$($before: Dim,)* $size: Dim, $($after: Dim),*> HasAxis<$dim> for ($($before,)* $size, $($after,)*) {
            type Size = $size;
            type Without = ($($before,)* $($after,)*);
            type Kept = ($($before,)* One, $($after,)*);
            type With<New: Dim> = ($($before,)* New, $($after,)*);
        }

        #[diagnostic::do_not_recommend]
        impl<$($before: Dim,)* $size: Dim, $($after: Dim),*> CutAxis<$dim> for ($($before,)* $size, $($after,)*) {
            type Slice = ($($before,)* $($after,)*);
        }

        #[diagnostic::do_not_recommend]
        impl<$($before: Dim,)* $($after: Dim),*> NewAxis<$dim> for ($($before,)* $($after,)*) {
            type Inserted<New: Dim> = ($($before,)* New, $($after,)*);
        }

        impl<$($before: Dim,)* $size: Dim, $($after: Dim),*> Around<$dim> for ($($before,)* $size, $($after,)*) {
            type Before = ($($before,)*);
            type After = ($($after,)*);
        }
    };
    (@scalar $($dim:literal),*) => {$(
        #[diagnostic::do_not_recommend]
        impl HasAxis<$dim> for () {
            type Size = One;
            type Without = ();
            type Kept = ();
            type With<New: Dim> = ();
        }
    )*};
}

axes!(@scalar 0, -1);

for_unusable_axes! { at_axis HasAxis<_> { type Size = One; type Without = S; type Kept = S; type With<New: Dim> = S; } }
for_unusable_axes! { at_axis CutAxis<_> { type Slice = S; } }
for_unusable_axes! { at_axis NewAxis<_> { type Inserted<New: Dim> = S; } }

axes!([] A 0 -1);
axes!([] A 0 -2, B 1 -1);
axes!([] A 0 -3, B 1 -2, C 2 -1);
axes!([] A 0 -4, B 1 -3, C 2 -2, D 3 -1);
axes!([] A 0 -5, B 1 -4, C 2 -3, D 3 -2, E 4 -1);
axes!([] A 0 -6, B 1 -5, C 2 -4, D 3 -3, E 4 -2, F 5 -1);
axes!([] A 0 -7, B 1 -6, C 2 -5, D 3 -4, E 4 -3, F 5 -2, G 6 -1);
axes!([] A 0 -8, B 1 -7, C 2 -6, D 3 -5, E 4 -4, F 5 -3, G 6 -2, H 7 -1);

pub type SizeAt<S, const DIM: isize> = <S as HasAxis<DIM>>::Size;
pub type Resized<S, const DIM: isize, D> = <S as HasAxis<DIM>>::With<D>;
type ListBefore<S, const DIM: isize> = <<S as Around<DIM>>::Before as Sizes>::List;
pub type ListAfter<S, const DIM: isize> = <<S as Around<DIM>>::After as Sizes>::List;

/// The shape has the axes `A` and `B`, as [`transpose`](crate::Tensor::transpose) requires.
#[diagnostic::on_unimplemented(
    message = "cannot transpose axes {A} and {B} of shape `{Self}`",
    label = "a shape of `n` sizes has the axes `0..n`, or `-n..0` from the end"
)]
pub trait Transpose<const A: isize, const B: isize>: Shape {
    /// The shape with the two sizes swapped.
    type Out: Shape;
}

decide!(impl[const A: isize, const B: isize] Transpose<A, B>, after S, by Swapping<S, A, B>, along A B);
for_unusable_axes! { at_axis Transpose<_, _> { type Out = S; } }

pub struct Swapping<S, const A: isize, const B: isize>(S);

impl<S: HasAxis<A> + HasAxis<B>, const A: isize, const B: isize> Rule for Swapping<S, A, B>
where
    Resized<S, A, SizeAt<S, B>>: HasAxis<B>,
{
    type Out = Resized<Resized<S, A, SizeAt<S, B>>, B, SizeAt<S, A>>;
}

/// The shape has the axes `FROM` and `TO`, as [`movedim`](crate::Tensor::movedim) requires.
#[diagnostic::on_unimplemented(
    message = "cannot move axis {FROM} of shape `{Self}` to position {TO}",
    label = "a shape of `n` sizes has the axes `0..n`, or `-n..0` from the end"
)]
pub trait MoveAxis<const FROM: isize, const TO: isize>: Shape {
    /// The shape with the size moved.
    type Out: Shape;
}

decide!(impl[const FROM: isize, const TO: isize] MoveAxis<FROM, TO>, after S, by Moving<S, FROM, TO>, along FROM TO);
for_unusable_axes! { at_axis MoveAxis<_, _> { type Out = S; } }

pub struct Moving<S, const FROM: isize, const TO: isize>(S);

impl<S, const FROM: isize, const TO: isize> Rule for Moving<S, FROM, TO>
where
    S: AtLeastVector + HasAxis<FROM, Without: NewAxis<TO>>,
{
    type Out = S::Unpadded<<S::Without as NewAxis<TO>>::Inserted<S::Size>>;
}

/// The shape's axis `DIM` has size 1, so [`squeeze`](crate::Tensor::squeeze) can remove it.
#[diagnostic::on_unimplemented(
    message = "cannot squeeze axis {DIM} of shape `{Self}`",
    label = "the shape must have this axis, and its size must be 1"
)]
pub trait Squeeze<const DIM: isize>: Shape {
    /// The shape without the axis.
    type Out: Shape;
}

decide!(impl[const DIM: isize] Squeeze<DIM>, after S, by Squeezing<S, DIM>, along DIM);
for_unusable_axes! { at_axis Squeeze<_> { type Out = S; } }

pub struct Squeezing<S, const DIM: isize>(S);

impl<S: HasAxis<DIM, Size: MaybeOne>, const DIM: isize> Rule for Squeezing<S, DIM> {
    type Out = S::Without;
}

/// The type shows which sizes are fixed at 1, as [`squeeze_all`](crate::Tensor::squeeze_all) requires. A generic size
/// does not.
#[diagnostic::on_unimplemented(
    message = "cannot squeeze every 1 out of shape `{Self}`",
    label = "a generic size may or may not be 1: name the axis, as in `squeeze::<0>()`"
)]
pub trait SqueezeAll: Shape {
    /// The shape without those sizes.
    type Out: Shape;
}

decide!(impl[] SqueezeAll, after S, by SqueezingAll<S>);

pub struct SqueezingAll<S>(S);

impl<S: Sizes<List: WithoutOnes<Out: AsTuple>>> Rule for SqueezingAll<S> {
    type Out = <<S::List as WithoutOnes>::Out as AsTuple>::Tuple;
}

pub trait WithoutOnes {
    type Out;
}

impl WithoutOnes for () {
    type Out = ();
}

impl<Init: WithoutOnes> WithoutOnes for (Init, One) {
    type Out = Init::Out;
}

impl<Init: WithoutOnes> WithoutOnes for (Init, usize) {
    type Out = (Init::Out, usize);
}

impl<Init: WithoutOnes, Last: Rigid> WithoutOnes for (Init, Last) {
    type Out = (Init::Out, Last);
}

/// The shape has the axes `START..=END`, so [`flatten`](crate::Tensor::flatten) can merge them.
#[diagnostic::on_unimplemented(
    message = "cannot flatten axes {START} to {END} of shape `{Self}`",
    label = "the shape must have both axes, in this order; for generic sizes, use `view!`"
)]
pub trait Flatten<const START: isize, const END: isize>: Shape {
    /// The shape with those sizes replaced by their product.
    type Out: Shape;
}

decide!(
    impl[const START: isize, const END: isize] Flatten<START, END>,
    after S,
    by Flattening<S, START, END>,
    along START END
);
for_unusable_axes! { at_axis Flatten<_, _> { type Out = S; } }

pub struct Flattening<S, const START: isize, const END: isize>(S);

impl<S, P, Merged, const START: isize, const END: isize> Rule for Flattening<S, START, END>
where
    S: AtLeastVector<Padded = P>,
    P: HasAxis<START> + Around<START> + Around<END>,
    ListAfter<P, START>: DropLast<ListAfter<P, END>>,
    (P::Size, <ListAfter<P, START> as DropLast<ListAfter<P, END>>>::Out): AsSize<Size = Merged>,
    Joined<(ListBefore<P, START>, Merged), ListAfter<P, END>>: AsTuple,
{
    type Out = <Joined<(ListBefore<P, START>, Merged), ListAfter<P, END>> as AsTuple>::Tuple;
}

/// Removes as many items from the end of a list as the list `Tail` has.
pub trait DropLast<Tail> {
    type Out;
}

impl<L: List> DropLast<()> for L {
    type Out = L;
}

impl<Init: DropLast<TailInit>, Last, TailInit, TailLast> DropLast<(TailInit, TailLast)> for (Init, Last) {
    type Out = Init::Out;
}
