//! The types of fixed sizes, and their conversions to and from typenum's numbers.
//!
//! Stable Rust cannot compute a const parameter. So sizes are computed as typenum's numbers, and a table converts the
//! result back to a readable type, which this module calls its spelling. The table's compile time is quadratic in its
//! length, so [`Fixed`] stops at 4096, and larger sizes are written in groups of three digits.

use std::fmt;

use typenum::{B0, B1, U1000, UInt, UTerm};

use super::number::{LessThan, Number, Plus, Positive, Product};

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
pub type FromTypenum<N> = <N as Spell>::Size;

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
pub trait Small {
    type Number: Number;
    /// The type of twice this size.
    type Even;
    /// The type of twice this size, plus one.
    type Odd;
}

/// A group of three digits: a size below 1000.
pub trait Group: Small {
    /// Whether doubling it carries into the next group.
    type Carry;
    /// This group modulo 500. Doubling that gives the digits that do not carry.
    type Rest;
    /// This group times 1000.
    type Thousandfold: Number;
}

tenshape_macros::size_table!();

type NumberOf<const N: usize> = <Fixed<N> as Small>::Number;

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
    Fixed<K>: Group,
    Fixed<U>: Group,
    NumberOf<LARGEST_SMALL>: LessThan<Pair<K, U>>,
{
    const VALUE: usize = K * 1000 + U;
    type Number = Pair<K, U>;
}

macro_rules! large_sizes {
    ($($name:ident<$top:ident $(, $group:ident)*> = $number:ty;)*) => {$(
        impl<const $top: usize $(, const $group: usize)*> FixedSize for $name<$top $(, $group)*>
        where
            Fixed<$top>: Group<Number: Positive>,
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

/// Converts a typenum number to its size type by doubling, bit by bit. This avoids dividing by 1000.
pub trait Spell {
    type Size;
}

impl Spell for UTerm {
    type Size = Fixed<0>;
}

impl<High: Spell<Size: Double<Bit>>, Bit> Spell for UInt<High, Bit> {
    type Size = <High::Size as Double<Bit>>::Out;
}

/// The size type for twice this size, plus `Bit`.
pub trait Double<Bit> {
    type Out;
}

impl<const N: usize> Double<B0> for Fixed<N>
where
    Self: Small,
{
    type Out = <Self as Small>::Even;
}

impl<const N: usize> Double<B1> for Fixed<N>
where
    Self: Small,
{
    type Out = <Self as Small>::Odd;
}

/// Doubles a size group by group, from the units up. A carry out of the top group moves to the next larger type.
macro_rules! double_groups {
    (
        $name:ident<$($group:ident),*> => $same:ty, or $larger:ty;
        $($from:ident + $carry:ty => $to:ident),*; $top:ident
    ) => {
        impl<Bit, $(const $group: usize,)* $(const $to: usize,)*> Double<Bit> for $name<$($group),*>
        where
            $(Fixed<$from>: Group<Rest: Double<$carry, Out = Fixed<$to>>>,)*
            CarryOf<$top>: Choose,
        {
            type Out = <CarryOf<$top> as Choose>::If<$larger, $same>;
        }
    };
}

type CarryOf<const N: usize> = <Fixed<N> as Group>::Carry;

pub trait Choose {
    type If<Then, Else>;
}

impl Choose for B0 {
    type If<Then, Else> = Else;
}

impl Choose for B1 {
    type If<Then, Else> = Then;
}

/// The result for a number beyond the trillions. It is not a size, so the op that computed it does not compile.
pub struct TooLarge;

double_groups! {
    Thousands<K, U> => Thousands<K2, U2>, or Millions<1, K2, U2>;
    U + Bit => U2, K + CarryOf<U> => K2; K
}
double_groups! {
    Millions<M, K, U> => Millions<M2, K2, U2>, or Billions<1, M2, K2, U2>;
    U + Bit => U2, K + CarryOf<U> => K2, M + CarryOf<K> => M2; M
}
double_groups! {
    Billions<B, M, K, U> => Billions<B2, M2, K2, U2>, or Trillions<1, B2, M2, K2, U2>;
    U + Bit => U2, K + CarryOf<U> => K2, M + CarryOf<K> => M2, B + CarryOf<M> => B2; B
}
double_groups! {
    Trillions<T, B, M, K, U> => Trillions<T2, B2, M2, K2, U2>, or TooLarge;
    U + Bit => U2, K + CarryOf<U> => K2, M + CarryOf<K> => M2, B + CarryOf<M> => B2, T + CarryOf<B> => T2; T
}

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
