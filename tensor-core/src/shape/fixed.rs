//! The one readable type of each fixed size, and the way to and from typenum's numbers.
//!
//! Stable Rust cannot compute a const parameter, so sizes are computed as typenum's numbers and then spelled again by
//! table. The table's cost grows with the square of its length, which is why [`Fixed`] ends at 4096 and larger sizes
//! are spelled in groups of three digits.

use std::fmt;

use typenum::{B0, B1, U1000, UInt, UTerm};

use super::number::{Below, Number, Plus, Positive, Product};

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

/// A size prints as its number, so that a shape prints as `(Batch(8), 50257)`.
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

/// The size that equals one of typenum's numbers.
///
/// ```
/// use tenshape::{prelude::*, shapes::FromTypenum, typenum::U3};
///
/// let x: Tensor<shape![FromTypenum<U3>]> = zeros![3];
/// assert_eq!(x.size(), [3]);
/// ```
pub type FromTypenum<N> = <N as Spell>::Size;

/// The typenum number that equals a fixed size.
///
/// ```
/// use tenshape::{prelude::*, shapes::ToTypenum, typenum::Unsigned};
///
/// assert_eq!(ToTypenum::<dim![50257]>::USIZE, 50257);
/// ```
pub type ToTypenum<D> = <D as FixedSize>::Number;

/// The right spelling of a fixed size. `Fixed<5000>` and `Thousands<1, 0>` are not.
pub trait FixedSize: Copy + Default {
    const VALUE: usize;
    type Number: Number;
}

/// A row of the table, for each size that `Fixed` spells.
pub trait Small {
    type Number: Number;
    /// The spelling of twice this size.
    type Even;
    /// The spelling of twice this size, plus one.
    type Odd;
}

/// A group of three digits: a size below 1000.
pub trait Group: Small {
    /// Whether doubling it carries into the next group.
    type Carry;
    /// Itself modulo 500, which doubles to the digits that stay.
    type Rest;
    /// A thousand times its number.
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
    NumberOf<LARGEST_SMALL>: Below<Pair<K, U>>,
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

/// Spells a number, by doubling the spelling of its upper bits. That needs no division by 1000.
pub trait Spell {
    type Size;
}

impl Spell for UTerm {
    type Size = Fixed<0>;
}

impl<High: Spell<Size: Double<Bit>>, Bit> Spell for UInt<High, Bit> {
    type Size = <High::Size as Double<Bit>>::Out;
}

/// The spelling of twice a size, plus `Bit`.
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

/// Doubles a size group by group, from the units up. A carry out of the top group starts the next larger spelling.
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

/// What a number past the trillions is spelled as. It is no size, so the op that computed it does not compile.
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

/// A constant, cut by the macros into how many groups spell it and what they hold.
pub struct Digits<const GROUPS: usize, const T: usize, const B: usize, const M: usize, const K: usize, const U: usize>;

/// The size that [`Digits`] stand for. The type and the value share a name, so that `dim!` can be either.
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

/// How many groups of digits spell `size`.
pub const fn groups(size: usize) -> usize {
    if size <= LARGEST_SMALL { 1 } else { size.ilog10() as usize / 3 + 1 }
}

/// The digits of `size` in group `place`, counting from the units at 0.
pub const fn group(size: usize, place: u32) -> usize {
    if place == 0 && size <= LARGEST_SMALL { size } else { (size as u64 / 1000_u64.pow(place) % 1000) as usize }
}
