//! The types of fixed sizes, and the table that gives each its number.
//!
//! Stable Rust cannot compute a const parameter. So sizes are computed as typenum's numbers, and `spelling` converts the
//! result back to a readable type. The table's compile time is quadratic in its length, so [`Fixed`] stops at 4096, and
//! larger sizes are written in groups of three digits.

use std::fmt;

use typenum::{B0, B1, U1000, UInt, UTerm};

use super::{
    number::{Number, Plus, Product},
    spelling::{Above4096, Alone, Doubled, Entry, Leading, Spelled},
};

/// A size from 0 to 4096, known at compile time. Write it as `dim![768]`, or as `768` in `shape![..]`.
///
/// ```
/// use tenshape::{prelude::*, shapes::Fixed};
///
/// let width: Fixed<768> = dim![768];
/// assert_eq!(width.size(), 768);
/// assert_eq!(format!("{:?}", size![width, 50257]), "(768, 50257)");
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Fixed<const N: usize>;

/// A size from 4097 to 999,999, known at compile time: `dim![50257]` is `Thousands<50, 257>`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Thousands<const K: usize, const U: usize>;

/// A size in the millions, known at compile time: `dim![38_597_376]` is `Millions<38, 597, 376>`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Millions<const M: usize, const K: usize, const U: usize>;

/// A size in the billions, known at compile time: `dim![4_294_967_296]` is `Billions<4, 294, 967, 296>`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Billions<const B: usize, const M: usize, const K: usize, const U: usize>;

/// A size in the trillions, known at compile time. These are the largest fixed sizes.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Trillions<const T: usize, const B: usize, const M: usize, const K: usize, const U: usize>;

/// Prints each size as a plain number, so that a shape prints as `(Batch(8), 50257)`.
macro_rules! print_as_numbers {
    ($($name:ident<$($group:ident),*>),*) => {$(
        impl<$(const $group: usize),*> fmt::Debug for $name<$($group),*> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                [$($group),*].iter().fold(0, |size, group| size * 1000 + group).fmt(f)
            }
        }
    )*};
}

print_as_numbers!(Fixed<N>, Thousands<K, U>, Millions<M, K, U>, Billions<B, M, K, U>, Trillions<T, B, M, K, U>);

pub type One = Fixed<1>;

/// The fixed size that equals the typenum number `N`.
///
/// ```
/// use tenshape::{prelude::*, shapes::FromTypenum, typenum::U3};
///
/// let x: Tensor<shape![FromTypenum<U3>]> = zeros![3];
/// assert_eq!(x.size(), [3]);
/// ```
pub type FromTypenum<N> = <Spelled<N, usize> as Whole>::Size;

/// The typenum number that equals the fixed size `D`.
///
/// ```
/// use tenshape::{prelude::*, shapes::ToTypenum, typenum::Unsigned};
///
/// assert_eq!(ToTypenum::<dim![50257]>::USIZE, 50257);
/// ```
pub type ToTypenum<D> = <D as FixedSize>::Number;

/// A fixed size in its canonical form. `Fixed<5000>` and `Thousands<1, 0>` are not canonical.
pub trait FixedSize: Copy + Default {
    const VALUE: usize;
    type Number: Number;
}

/// A row of the table. It is implemented for `Fixed<0>` to `Fixed<4096>`.
///
/// Each associated type of this trait adds over half a second to a user's build. One of [`Group`] adds a tenth.
pub trait Small {
    type Number: Number;
}

/// A group of three digits: a size below 1000.
pub trait Group: Small {
    /// This group times 1000.
    type Thousandfold: Number;
    /// This group as a whole number.
    type Alone: Alone;
    /// The groups of twice this one.
    type Even: Doubled;
    /// The groups of twice this one, plus one.
    type Odd: Doubled;
    /// The size that is 1000 more than this group. The next three are 2000, 3000 and 4000 more.
    type After1: Entry;
    type After2: Entry;
    type After3: Entry;
    type After4: Entry;
}

tenshape_macros::size_table!();

pub type NumberOf<const N: usize> = <Fixed<N> as Small>::Number;

/// The number whose groups of digits are `K` and `U`.
type Pair<const K: usize, const U: usize> = Plus<NumberOf<U>, <Fixed<K> as Group>::Thousandfold>;

/// `High` followed by the three digits of `LOW`.
type Followed<High, const LOW: usize> = Plus<Product<U1000, High>, NumberOf<LOW>>;

impl<const N: usize> FixedSize for Fixed<N>
where
    Self: Small,
{
    const VALUE: usize = N;
    type Number = NumberOf<N>;
}

impl<const K: usize, const U: usize> FixedSize for Thousands<K, U>
where
    Fixed<K>: Group<Number: Above4096<NumberOf<U>>>,
    Fixed<U>: Group,
{
    const VALUE: usize = K * 1000 + U;
    type Number = Pair<K, U>;
}

macro_rules! large_sizes {
    ($($name:ident<$top:ident $(, $group:ident)*> = $number:ty;)*) => {$(
        impl<const $top: usize $(, const $group: usize)*> FixedSize for $name<$top $(, $group)*>
        where
            Fixed<$top>: Group<Number: Leading>,
            $(Fixed<$group>: Group,)*
        {
            const VALUE: usize = {
                let value = $top;
                $(let value = value * 1000 + $group;)*
                value
            };
            type Number = $number;
        }
    )*};
}

large_sizes! {
    Millions<M, K, U> = Followed<Pair<M, K>, U>;
    Billions<B, M, K, U> = Followed<Followed<Pair<B, M>, K>, U>;
    Trillions<T, B, M, K, U> = Followed<Followed<Followed<Pair<T, B>, M>, K>, U>;
}

/// The result of arithmetic on constants is a fixed size. As in [`Constant`], the type and the value share a name.
#[diagnostic::on_unimplemented(
    message = "cannot compute the size `{Self}`",
    label = "a fixed size is a whole number that is not negative, and has at most 15 digits"
)]
pub trait Whole {
    /// The size as a type.
    type Size;
    /// The size as a value.
    #[allow(non_upper_case_globals)]
    const Size: Self::Size;
}

macro_rules! whole_sizes {
    ($($name:ident<$($group:ident),*>),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$(const $group: usize),*> Whole for $name<$($group),*> {
            type Size = Self;
            const Size: Self = $name;
        }
    )*};
}

whole_sizes!(Fixed<N>, Thousands<K, U>, Millions<M, K, U>, Billions<B, M, K, U>, Trillions<T, B, M, K, U>);

/// A constant as the macros pass it: the number of its groups of digits, and the value of each group.
pub struct Digits<const GROUPS: usize, const T: usize, const B: usize, const M: usize, const K: usize, const U: usize>;

/// Converts [`Digits`] to a size. The type and the value share a name, so that `dim!` works in both positions.
#[diagnostic::on_unimplemented(
    message = "this constant is too large for a fixed size",
    label = "a fixed size has at most 15 digits; without the braces it is a run-time size"
)]
pub trait Constant {
    /// The size as a type.
    type Size;
    /// The size as a value.
    #[allow(non_upper_case_globals)]
    const Size: Self::Size;
}

macro_rules! constants {
    ($($groups:literal => $name:ident<$($group:ident),*>,)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<const T: usize, const B: usize, const M: usize, const K: usize, const U: usize> Constant
            for Digits<$groups, T, B, M, K, U>
        {
            type Size = $name<$($group),*>;
            const Size: Self::Size = $name;
        }
    )*};
}

constants! {
    1 => Fixed<U>,
    2 => Thousands<K, U>,
    3 => Millions<M, K, U>,
    4 => Billions<B, M, K, U>,
    5 => Trillions<T, B, M, K, U>,
}

/// The number of const parameters in the type of `size`.
pub const fn groups(size: usize) -> usize {
    if size <= LARGEST_SMALL { 1 } else { size.ilog10() as usize / 3 + 1 }
}

/// The digits of `size` in group `place`, counting from the units at 0.
pub const fn group(size: usize, place: u32) -> usize {
    if place == 0 && size <= LARGEST_SMALL { size } else { (size as u64 / 1000_u64.pow(place) % 1000) as usize }
}
