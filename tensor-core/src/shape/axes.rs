//! Shape rules for ops that take a list of axes, in which no axis may appear twice.

use super::{
    axis::{Around, ListAfter},
    fixed::One,
    rule::{AskAfter, Decide, Rule, decide},
    size::Size,
    tuple::{AsTuple, AtLeastVector, Shape, Sizes, list},
};

/// One axis in a list made by [`axes!`](crate::axes).
#[derive(Clone, Copy, Debug)]
pub struct Axis<const DIM: isize>;

/// A list of axes that a reduction keeps with size 1: `axes![0, 2; keepdim]`.
#[derive(Clone, Copy, Debug)]
pub struct Keepdim<A>(pub A);

/// A list of axes, as `axes!` makes it.
pub trait AxisList {
    const DIMS: &'static [isize];
    const KEEPDIM: bool;
    type List;
    /// The sizes that a reduction leaves, given a list in which the reduced ones are marked [`Taken`].
    type Reduced<Slots: Remains>;
}

macro_rules! axis_lists {
    ($($dim:ident)*) => {
        impl<$(const $dim: isize),*> AxisList for ($(Axis<$dim>,)*) {
            const DIMS: &'static [isize] = &[$($dim),*];
            const KEEPDIM: bool = false;
            type List = list!($(Axis<$dim>),*);
            type Reduced<Slots: Remains> = Slots::Dropped;
        }
        axis_lists!(@shorter $($dim)*);
    };
    (@shorter) => {};
    (@shorter $first:ident $($rest:ident)*) => { axis_lists!($($rest)*); };
}

axis_lists!(A B C D E F G H);

impl<A: AxisList> AxisList for Keepdim<A> {
    const DIMS: &'static [isize] = A::DIMS;
    const KEEPDIM: bool = true;
    type List = A::List;
    type Reduced<Slots: Remains> = Slots::Kept;
}

/// The shape has every axis in `A`, a list from [`axes!`](crate::axes), and no axis is listed twice.
///
/// ```
/// use tenshape::{prelude::*, shapes::{Axis, HasAxes}};
///
/// fn pool<S: Shape + HasAxes<(Axis<-2>, Axis<-1>), Out = Out>, Out: Shape>(x: &Tensor<S>) -> Tensor<Out> {
///     x.mean_dims(axes![-2, -1])
/// }
///
/// assert_eq!(pool(&ones![3, 8, 8]), ones![3]);
/// ```
#[diagnostic::on_unimplemented(
    message = "cannot use axes `{A}` of shape `{Self}`",
    label = "expected `axes![..]`, with axes that the shape has, and none of them twice"
)]
pub trait HasAxes<A>: Shape {
    /// The shape after a reduction over the axes.
    type Out: Shape;
    #[doc(hidden)]
    type Axes: AxisList;
}

#[diagnostic::do_not_recommend]
impl<S: Shape, A: AxisList, Out: Shape> HasAxes<A> for S
where
    AskAfter<A, Reducing<S, A>>: Decide<Out = Out>,
{
    type Out = Out;
    type Axes = A;
}

/// The rule behind [`HasAxes`].
pub struct Reducing<S, A>(pub S, pub A);

impl<S: AtLeastVector, A: AxisList, Rest: Remains> Rule for Reducing<S, A>
where
    A::List: TakeFrom<S::Padded, Rest = Rest>,
    A::Reduced<Rest>: AsTuple,
{
    type Out = S::Unpadded<<A::Reduced<Rest> as AsTuple>::Tuple>;
}

/// `A` lists every axis of the shape exactly once, as [`permute!`](crate::permute) requires.
#[diagnostic::on_unimplemented(
    message = "cannot permute shape `{Self}` to the order `{A}`",
    label = "the order must name each axis of the shape exactly once"
)]
pub trait Permute<A>: Shape {
    /// The permuted shape.
    type Out: Shape;
}

decide!(impl[A] Permute<A>, after A, by Permuting<S, A>);

pub struct Permuting<S, A>(S, A);

impl<S, A: AxisList, Order: AsTuple> Rule for Permuting<S, A>
where
    A::List: TakeFrom<S, Taken = Order, Rest: Remains<Dropped: Empty>>,
{
    type Out = Order::Tuple;
}

pub trait Empty {}
impl Empty for () {}

/// Marks a size whose axis has already been listed. It is not a [`Size`], so listing the axis again fails.
pub struct Taken;

/// Removes the sizes at a list of axes from the shape `S`.
pub trait TakeFrom<S> {
    type Taken;
    /// The shape as a list, with each removed size replaced by [`Taken`].
    type Rest;
}

impl<S: Sizes> TakeFrom<S> for () {
    type Taken = ();
    type Rest = S::List;
}

impl<S: Around<DIM>, Init, const DIM: isize> TakeFrom<S> for (Init, Axis<DIM>)
where
    Init: TakeFrom<S, Rest: TakeBefore<ListAfter<S, DIM>>>,
{
    type Taken = (Init::Taken, <Init::Rest as TakeBefore<ListAfter<S, DIM>>>::Size);
    type Rest = <Init::Rest as TakeBefore<ListAfter<S, DIM>>>::Rest;
}

/// Removes the size that is followed by as many sizes as the list `Tail` has.
pub trait TakeBefore<Tail> {
    type Size;
    type Rest;
}

impl<Init, Last: Size> TakeBefore<()> for (Init, Last) {
    type Size = Last;
    type Rest = (Init, Taken);
}

impl<Init: TakeBefore<TailInit>, Last, TailInit, TailLast> TakeBefore<(TailInit, TailLast)> for (Init, Last) {
    type Size = Init::Size;
    type Rest = (Init::Rest, Last);
}

/// The two ways to reduce a list in which some sizes are marked [`Taken`].
pub trait Remains {
    /// The list without the marked sizes.
    type Dropped;
    /// The list with each marked size replaced by 1.
    type Kept;
}

impl Remains for () {
    type Dropped = ();
    type Kept = ();
}

impl<Init: Remains> Remains for (Init, Taken) {
    type Dropped = Init::Dropped;
    type Kept = (Init::Kept, One);
}

impl<Init: Remains, Last: Size> Remains for (Init, Last) {
    type Dropped = (Init::Dropped, Last);
    type Kept = (Init::Kept, Last);
}
