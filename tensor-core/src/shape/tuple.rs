//! Shapes as tuples, which users see, and as nested lists, which rules recurse over.

use std::{fmt::Debug, hash::Hash};

use super::{
    broadcast::{Broadcast, BroadcastInto, SameShape},
    fixed::{Fixed, One},
    size::{Dim, Kind, Size},
};

/// A tuple of up to eight sizes, written with [`shape!`](crate::shape) and made with [`size!`](crate::size).
///
/// Any `Shape` broadcasts with itself and with a scalar, which is all that elementwise code requires. For other ops,
/// code that is generic over rank needs one more bound from [`shapes`](crate::shapes). The trait is sealed.
///
/// ```
/// use tenshape::prelude::*;
///
/// fn silu<S: Shape>(x: &Tensor<S>) -> Tensor<S> {
///     x * x.sigmoid()
/// }
///
/// assert_eq!(silu(&zeros![2, 3]), zeros![2, 3]);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a shape",
    label = "a shape is a tuple of at most 8 sizes, written with `shape![..]` or made with `size![..]`"
)]
pub trait Shape:
    Sizes
    + Eq
    + Hash
    + Broadcast<Self, Out = Self>
    + Broadcast<(), Out = Self>
    + BroadcastInto<Self>
    + SameShape<Self, Out = Self>
{
    /// The number of axes.
    ///
    /// ```
    /// use tenshape::prelude::*;
    ///
    /// assert_eq!(<shape![2, usize, 4]>::RANK, 3);
    /// ```
    const RANK: usize = Self::KINDS.len();

    /// The number of axes, as a size.
    type Rank: Dim;
}

/// A tuple of sizes, which may include a `-1`. This trait seals `Shape`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of sizes",
    label = "a size is a literal, a `{{ CONSTANT }}`, a name from `dims!`, a `usize` or a parameter `D: Dim`"
)]
pub trait Sizes: Copy + Debug + Send + Sync + 'static {
    const KINDS: &'static [Kind];
    /// Whether any size includes a name. If none does, the run-time checks of names are compiled out.
    const NAMED: bool;
    type List: List + AsTuple<Tuple = Self>;
    type Array: AsRef<[usize]>;
    fn to_array(self) -> Self::Array;
    /// Converts `sizes` without checking that they match the type.
    fn from_slice(sizes: &[usize]) -> Self;
}

/// A list whose head is its last item, since axes are matched from the right: `(A, B)` is `(((), A), B)`.
pub trait List {
    /// `Front` followed by this list.
    type After<Front: List>: List;
}

impl List for () {
    type After<Front: List> = Front;
}

impl<Init: List, Last> List for (Init, Last) {
    type After<Front: List> = (Init::After<Front>, Last);
}

pub type Joined<Front, Back> = <Back as List>::After<Front>;

/// Converts a list of at most eight items to a tuple.
pub trait AsTuple {
    type Tuple;
}

/// Any shape but `()`.
pub trait NotScalar: Sizes {}

/// Lets a rule treat a scalar as a vector of one element, as PyTorch does where it accepts axis 0 of a scalar.
pub trait AtLeastVector {
    type Padded: Sizes;
    /// The rule's result, given the result `Out` for the padded shape.
    type Unpadded<Out>;
}

impl AtLeastVector for () {
    type Padded = (One,);
    type Unpadded<Out> = ();
}

impl<S: NotScalar> AtLeastVector for S {
    type Padded = S;
    type Unpadded<Out> = Out;
}

/// The list of the given types.
macro_rules! list {
    ($($item:ty),*) => { list!(@onto (); $($item),*) };
    (@onto $list:ty;) => { $list };
    (@onto $list:ty; $first:ty $(, $rest:ty)*) => { list!(@onto ($list, $first); $($rest),*) };
}
pub(crate) use list;

macro_rules! tuples {
    ($($rank:literal: $($size:ident $axis:tt)*;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($size: Dim),*> Shape for ($($size,)*) {
            type Rank = Fixed<$rank>;
        }

        #[diagnostic::do_not_recommend]
        impl<$($size: Size),*> Sizes for ($($size,)*) {
            const KINDS: &'static [Kind] = &[$($size::KIND),*];
            const NAMED: bool = false $(|| $size::KIND.is_named())*;
            type List = list!($($size),*);
            type Array = [usize; $rank];

            fn to_array(self) -> Self::Array {
                [$(self.$axis.to_usize()),*]
            }

            #[allow(unused_variables, clippy::unused_unit)]
            fn from_slice(sizes: &[usize]) -> Self {
                ($($size::from_usize(sizes[$axis]),)*)
            }
        }

        impl<$($size),*> AsTuple for list!($($size),*) {
            type Tuple = ($($size,)*);
        }

        tuples!(@not_scalar $($size)*);
    )*};
    (@not_scalar) => {};
    (@not_scalar $($size:ident)+) => {
        impl<$($size: Size),+> NotScalar for ($($size,)+) {}
    };
}

tuples! {
    0: ;
    1: A 0;
    2: A 0 B 1;
    3: A 0 B 1 C 2;
    4: A 0 B 1 C 2 D 3;
    5: A 0 B 1 C 2 D 3 E 4;
    6: A 0 B 1 C 2 D 3 E 4 F 5;
    7: A 0 B 1 C 2 D 3 E 4 F 5 G 6;
    8: A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7;
}

/// The sizes of `Self` followed by those of `R` form a shape, as a spread such as `zeros![..shape, 3]` requires.
///
/// ```
/// use tenshape::{prelude::*, shapes::Concat};
///
/// fn pairs<S: Concat<shape![2]>>(shape: S) -> Tensor<shape![..S, 2]> {
///     zeros![..shape, 2]
/// }
///
/// assert_eq!(pairs(size![4, 3]).size(), [4, 3, 2]);
/// ```
#[diagnostic::on_unimplemented(
    message = "cannot make one shape of `{Self}` followed by `{R}`",
    label = "a shape has at most 8 axes; for any leading axes and then `W`, take a shape `S: EndsWith<W>`"
)]
pub trait Concat<R>: Shape {
    /// The combined shape.
    type Out: Shape;
}

#[diagnostic::do_not_recommend]
impl<S: Shape + ConcatSizes<R, Out = Out>, R, Out: Shape> Concat<R> for S {
    type Out = Out;
}

/// [`Concat`] for sizes that may include a `-1`.
#[diagnostic::on_unimplemented(
    message = "cannot make one shape of `{Self}` followed by `{R}`",
    label = "a shape has at most 8 axes"
)]
pub trait ConcatSizes<R>: Sizes {
    type Out: Sizes;
}

#[diagnostic::do_not_recommend]
impl<S: Sizes, R: Sizes, Out: Sizes> ConcatSizes<R> for S
where
    Joined<S::List, R::List>: AsTuple<Tuple = Out>,
{
    type Out = Out;
}
