//! The kinds of size: fixed, named, a product that includes a name, and plain `usize`.

use std::{any::TypeId, fmt, hash::Hash, marker::PhantomData, ptr};

use super::{
    arithmetic::{Concrete, FLOOR, ResultOf, arithmetic},
    fixed::{Billions, Fixed, FixedSize, Millions, One, Small, Thousands, Trillions},
    names::NameId,
    pair::{Agree, AtMost, FitsInto, Rigid, Stretch},
    window::{Slide, Window},
};

/// The size of one axis. It is the only bound that code generic over sizes needs.
///
/// | Size | Type | Checked |
/// |---|---|---|
/// | `768`, `{ HIDDEN }` | [`Fixed<768>`](Fixed), then [`Thousands`] and so on | at `cargo check` |
/// | `Batch`, from [`dims!`](crate::dims) | `Batch` | by name at `cargo check`, by value at run time |
/// | `Batch * Seq` | [`Times`] | as a product: names cancel in views |
/// | `usize` | `usize` | at run time; at compile time it matches any size |
///
/// Any `Dim` can be combined with itself, with 1 and with `usize`, which is all that elementwise ops, reductions,
/// transposes and matmul require. The trait is sealed.
///
/// Sizes can be added, subtracted, multiplied and divided. Write `dim![4 * W]` for the type, and `dim![4 * width]` for
/// the value. [`dim!`](crate::dim) has the rules.
///
/// ```
/// use tenshape::prelude::*;
///
/// fn with_squares<B: Dim, N: Dim>(x: &Tensor<shape![B, N]>) -> Tensor<shape![B, 2 * N]> {
///     cat!([x, x.square()], dim = 1)
/// }
///
/// assert_eq!(with_squares(&tensor![[1.0, 3.0]]), tensor![[1.0, 3.0, 1.0, 9.0]]);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a size",
    label = "a size is a literal, a `{{ CONSTANT }}`, a name from `dims!`, a `usize` or a parameter `D: Dim`"
)]
pub trait Dim:
    Size
    + Eq
    + Hash
    + Agree<Self, Out = Self>
    + Agree<usize, Out = Self>
    + Stretch<Self, Out = Self>
    + Stretch<One, Out = Self>
    + Stretch<usize, Out = <Self as Dim>::Stretched>
    + Stretch<<Self as Dim>::Stretched, Out = <Self as Dim>::Stretched>
    + FitsInto<Self>
    + FitsInto<usize>
    + AtMost<Self>
    + AtMost<usize>
    + Slide<Window<1, 1>, Out = Self>
    + Slide<Window<3, 1, 1>, Out = Self>
    + Slide<Window<5, 1, 2>, Out = Self>
    + Slide<Window<7, 1, 3>, Out = Self>
{
    /// The result of broadcasting this size with a `usize`.
    #[doc(hidden)]
    type Stretched: Dim + Stretch<Self, Out = Self::Stretched> + Agree<Self>;

    /// `dim![Self + R]`
    type Plus<R: Dim>: Dim + ResultOf<Self, '+', R>;
    /// `dim![Self - R]`
    type Minus<R: Dim>: Dim + ResultOf<Self, '-', R>;
    /// `dim![Self * R]`
    type Times<R: Dim>: Dim + ResultOf<Self, '*', R>;
    /// `dim![Self / R]`, which must leave no remainder.
    type DividedBy<R: Dim>: Dim + ResultOf<Self, '/', R>;
    /// `dim![floor(Self / R)]`
    type FloorDividedBy<R: Dim>: Dim + ResultOf<Self, FLOOR, R>;
    /// The smaller of the two, which is the number of a matrix's singular values. It is `usize` where the types cannot
    /// tell, as for a name and a fixed size.
    type Min<R: Dim>: Dim;

    // A concrete left side passes itself to the right side. If that is generic, an error shows one of these names.
    #[doc(hidden)]
    type AddedTo<L: Concrete>: Dim + ResultOf<L, '+', Self>;
    #[doc(hidden)]
    type SubtractedFrom<L: Concrete>: Dim + ResultOf<L, '-', Self>;
    #[doc(hidden)]
    type Multiplying<L: Concrete>: Dim + ResultOf<L, '*', Self>;
    #[doc(hidden)]
    type Dividing<L: Concrete>: Dim + ResultOf<L, '/', Self>;
    #[doc(hidden)]
    type FloorDividing<L: Concrete>: Dim + ResultOf<L, FLOOR, Self>;
    #[doc(hidden)]
    type MinWith<L: Concrete>: Dim;

    /// The size as a number.
    ///
    /// ```
    /// use tenshape::prelude::*;
    ///
    /// dims!(Batch);
    /// let (batch, width) = zeros![Batch(2), 768].shape();
    /// assert_eq!((batch.size(), width.size()), (2, 768));
    /// ```
    fn size(self) -> usize {
        self.to_usize()
    }
}

/// A [`Dim`] whose value is part of its type, so `default()` can construct it. The trait is sealed.
///
/// Layers whose sizes are all fixed implement `Default` too.
///
/// ```
/// use tenshape::{prelude::*, shapes::FixedDim};
///
/// fn identity<N: FixedDim>() -> Tensor<shape![N, N]> {
///     eye!(N::default())
/// }
///
/// assert_eq!(identity::<dim![2]>(), tensor![[1.0, 0.0], [0.0, 1.0]]);
/// ```
#[diagnostic::on_unimplemented(
    message = "the size `{Self}` is not fixed",
    label = "only run time knows its value, so pass that to `new`"
)]
pub trait FixedDim: Dim + FixedSize {}

#[diagnostic::do_not_recommend]
impl<D: Dim + FixedSize> FixedDim for D {}

/// What a size's type says about its value, in a form that run-time checks can read.
#[derive(Clone, Copy, Debug, Eq)]
pub enum Kind {
    Fixed(usize),
    Any,
    Name(TypeId, &'static str),
    Times(&'static Kind, &'static Kind),
    /// The `-1` of a view.
    Inferred,
}

impl Kind {
    pub const fn fixed(self) -> Option<usize> {
        if let Self::Fixed(size) = self { Some(size) } else { None }
    }

    pub const fn is_named(self) -> bool {
        matches!(self, Self::Name(..) | Self::Times(..))
    }
}

/// Every op compares its operands' names, so this leaves out their text, which their types settle.
impl PartialEq for Kind {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Name(ours, _), Self::Name(theirs, _)) => ours == theirs,
            (Self::Fixed(ours), Self::Fixed(theirs)) => ours == theirs,
            (Self::Times(left, right), Self::Times(other_left, other_right)) => {
                (ptr::eq(*left, *other_left) && ptr::eq(*right, *other_right))
                    || (left == other_left && right == other_right)
            }
            _ => matches!((self, other), (Self::Any, Self::Any) | (Self::Inferred, Self::Inferred)),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(size) => size.fmt(f),
            Self::Any => f.write_str("usize"),
            Self::Name(_, name) => f.write_str(name),
            Self::Times(left, right) => write!(f, "{left} * {right}"),
            Self::Inferred => f.write_str("-1"),
        }
    }
}

/// An item in a list of sizes: a [`Dim`] or a `-1`. This trait seals `Dim`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a size",
    label = "a size is a literal, a `{{ CONSTANT }}`, a name from `dims!`, a `usize` or a parameter `D: Dim`"
)]
pub trait Size: Copy + fmt::Debug + Send + Sync + 'static {
    const KIND: Kind;
    fn to_usize(self) -> usize;
    /// Converts `size` without checking that it matches the type.
    fn from_usize(size: usize) -> Self;
}

/// A named size. `dims!` implements this trait.
pub trait Name: Copy + fmt::Debug + Eq + Hash + Send + Sync + 'static {
    /// The name as written.
    const NAME: &'static str;
    /// Distinguishes this name from the others, and orders it among them.
    type Id: NameId;
    /// Gives the name a value.
    fn new(size: usize) -> Self;
    /// The value.
    fn get(self) -> usize;
}

/// A product of sizes that includes a named size. Write it as `shape![Batch * Seq]`, with the factors in any order.
///
/// ```
/// use tenshape::prelude::*;
///
/// dims!(Batch, Seq);
/// let rows: Tensor<shape![Seq * Batch, 8]> = view!(zeros![Batch(2), Seq(3), 8], -1, 8);
/// assert_eq!(rows.shape().0.size(), 6);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Times<A, B>(usize, PhantomData<(A, B)>);

impl<A: Size, B: Size> fmt::Debug for Times<A, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({})({})", Self::KIND, self.0)
    }
}

/// The `-1` in a list of sizes. Its parameter is always -1, so that errors show it as it was written.
#[derive(Clone, Copy, Debug)]
pub struct Inferred<const N: isize>;

macro_rules! fixed_sizes {
    ($($name:ident<$($group:ident),*> $(: $bound:ident)?),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$(const $group: usize),*> Size for $name<$($group),*>
        where
            Self: FixedSize,
        {
            const KIND: Kind = Kind::Fixed(Self::VALUE);

            fn to_usize(self) -> usize {
                Self::VALUE
            }

            fn from_usize(_: usize) -> Self {
                Self
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$(const $group: usize),*> Dim for $name<$($group),*>
        where
            Self: FixedSize + Rigid $(+ $bound)?,
        {
            type Stretched = Self;
            arithmetic!();
        }
    )*};
}

fixed_sizes!(Fixed<N>: Small, Thousands<K, U>, Millions<M, K, U>, Billions<B, M, K, U>, Trillions<T, B, M, K, U>);

#[diagnostic::do_not_recommend]
impl Dim for One {
    type Stretched = usize;
    arithmetic!();
}

#[diagnostic::do_not_recommend]
impl Dim for usize {
    type Stretched = Self;
    arithmetic!(all usize);
}

#[diagnostic::do_not_recommend]
impl<N: Name> Dim for N {
    type Stretched = Self;
    arithmetic!();
}

#[diagnostic::do_not_recommend]
impl<A: Concrete, B: Concrete> Dim for Times<A, B> {
    type Stretched = Self;
    arithmetic!();
}

#[diagnostic::do_not_recommend]
impl Size for usize {
    const KIND: Kind = Kind::Any;

    fn to_usize(self) -> usize {
        self
    }

    fn from_usize(size: usize) -> Self {
        size
    }
}

#[diagnostic::do_not_recommend]
impl<N: Name> Size for N {
    const KIND: Kind = Kind::Name(TypeId::of::<N>(), N::NAME);

    fn to_usize(self) -> usize {
        self.get()
    }

    fn from_usize(size: usize) -> Self {
        N::new(size)
    }
}

#[diagnostic::do_not_recommend]
impl<A: Size, B: Size> Size for Times<A, B> {
    const KIND: Kind = Kind::Times(&A::KIND, &B::KIND);

    fn to_usize(self) -> usize {
        self.0
    }

    fn from_usize(size: usize) -> Self {
        Self(size, PhantomData)
    }
}

#[diagnostic::do_not_recommend]
impl Size for Inferred<-1> {
    const KIND: Kind = Kind::Inferred;

    /// Returns 1, so that the `-1` does not affect a product of sizes.
    fn to_usize(self) -> usize {
        1
    }

    fn from_usize(_: usize) -> Self {
        Self
    }
}
