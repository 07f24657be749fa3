//! Finds an axis by the name of its size, and turns a list from `axes!` into the numbers that the other rules take.

use std::marker::PhantomData;

use super::{
    axes::{Axis, HasAxes, Keepdim},
    rule::Never,
    tuple::Shape,
};

/// The axis `DIM` is the only one whose size has the type `Name`.
///
/// rustc infers `DIM`, since only one impl fits. If two fit, it would only ask for an annotation. So each axis also has
/// an integer type as its `Tag`, which starts as that of a literal. Left ambiguous, the tag falls back to `i32`, whose
/// impl fails with the message of [`NamedOnce`].
#[diagnostic::on_unimplemented(
    message = "shape `{Self}` has no axis named `{Name}`",
    label = "name one of the shape's sizes, or give the axis's number, as code generic over rank must"
)]
pub trait HasAxisNamed<Name, Tag, const DIM: isize> {}

/// Has no impls. If the shape were its `Self`, rustc would show the message of [`HasAxisNamed`] instead.
#[diagnostic::on_unimplemented(
    message = "shape `{S}` has more than one axis named `{Name}`",
    label = "give the number of the axis that you mean"
)]
pub trait NamedOnce<S, Name> {}

impl<S, Name, const DIM: isize> HasAxisNamed<Name, i32, DIM> for S where (): NamedOnce<S, Name> {}

// Without a second impl, rustc would choose the one above for a missing name too.
#[diagnostic::do_not_recommend]
impl<S: Never, Name, const DIM: isize> HasAxisNamed<Name, isize, DIM> for S {}

macro_rules! named_axes {
    ([$($before:ident $dim:literal $tag:ident,)*]) => {};
    ([$($before:ident $dim:literal $tag:ident,)*] $last:ident $last_dim:literal $last_tag:ident, $($longer:tt)*) => {
        named_axes!(@each ($($before,)* $last,) $($before $dim $tag,)* $last $last_dim $last_tag,);
        named_axes!([$($before $dim $tag,)* $last $last_dim $last_tag,] $($longer)*);
    };
    (@each $shape:tt $($size:ident $dim:literal $tag:ident,)*) => {
        $(named_axes!(@at $shape $size $dim $tag);)*
    };
    (@at ($($sizes:ident,)*) $size:ident $dim:literal $tag:ident) => {
        #[diagnostic::do_not_recommend]
        impl<$($sizes),*> HasAxisNamed<$size, $tag, $dim> for ($($sizes,)*) {}
    };
}

named_axes!([] A 0 u8, B 1 u16, C 2 u32, D 3 u64, E 4 u128, F 5 i8, G 6 i16, H 7 i64,);

/// A list from [`axes!`](crate::axes) with a name in it: the axes `A` of the shape `S`, by their numbers.
#[derive(Clone, Copy, Debug)]
pub struct NamedAxes<S, A>(pub(crate) PhantomData<(S, A)>);

impl<S: HasAxes<A>, A> HasAxes<NamedAxes<S, A>> for S {
    type Out = <S as HasAxes<A>>::Out;
    type Axes = S::Axes;
}

/// `A`, a list from [`axes!`](crate::axes), holds only the shape's axis `DIM`.
///
/// ```
/// use tenshape::{prelude::*, shapes::{HasAxis, OneAxis}};
///
/// fn softmin<S: OneAxis<A, DIM> + HasAxis<DIM>, A, const DIM: isize>(x: &Tensor<S>, axis: A) -> Tensor<S> {
///     (-x).softmax_dims(axis)
/// }
///
/// dims!(Seq);
/// assert_eq!(softmin(&ones![Seq(2), 3], axes![Seq]), full!([Seq(2), 3], 0.5));
/// ```
#[diagnostic::on_unimplemented(
    message = "this op takes one axis of shape `{Self}`",
    label = "expected one name or number, as in `axes![Seq]` or `axes![-1]`"
)]
pub trait OneAxis<A, const DIM: isize>: Shape {}

#[diagnostic::do_not_recommend]
impl<S: Shape, const DIM: isize> OneAxis<(Axis<DIM>,), DIM> for S {}

#[diagnostic::do_not_recommend]
impl<S: Shape, const DIM: isize> OneAxis<NamedAxes<S, (Axis<DIM>,)>, DIM> for S {}

/// `A`, a list from [`axes!`](crate::axes), holds the shape's axes `FIRST` and `SECOND`.
#[diagnostic::on_unimplemented(
    message = "this op takes two axes of shape `{Self}`",
    label = "expected two names or numbers, as in `axes![Seq, Heads]`"
)]
pub trait TwoAxes<A, const FIRST: isize, const SECOND: isize>: Shape {}

#[diagnostic::do_not_recommend]
impl<S: Shape, const FIRST: isize, const SECOND: isize> TwoAxes<(Axis<FIRST>, Axis<SECOND>), FIRST, SECOND> for S {}

#[diagnostic::do_not_recommend]
impl<S: Shape, const FIRST: isize, const SECOND: isize>
    TwoAxes<NamedAxes<S, (Axis<FIRST>, Axis<SECOND>)>, FIRST, SECOND> for S
{
}

/// Like [`OneAxis`], for a reduction, whose list may also say `keepdim`.
#[diagnostic::on_unimplemented(
    message = "this reduction takes one axis of shape `{Self}`",
    label = "expected one name or number, as in `axes![Seq]` or `axes![-1; keepdim]`"
)]
pub trait ReducedAxis<A, const DIM: isize>: Shape {
    /// `Kept` if the list says `keepdim`, and otherwise `Without`.
    type Reduced<Without: Shape, Kept: Shape>: Shape;
    #[doc(hidden)]
    const KEEPDIM: bool;
}

macro_rules! reduced_axes {
    ($($list:ty => $reduced:ident, $keepdim:literal;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<S: Shape, const DIM: isize> ReducedAxis<$list, DIM> for S {
            type Reduced<Without: Shape, Kept: Shape> = $reduced;
            const KEEPDIM: bool = $keepdim;
        }
    )*};
}

reduced_axes! {
    (Axis<DIM>,) => Without, false;
    Keepdim<(Axis<DIM>,)> => Kept, true;
    NamedAxes<S, (Axis<DIM>,)> => Without, false;
    NamedAxes<S, Keepdim<(Axis<DIM>,)>> => Kept, true;
}
