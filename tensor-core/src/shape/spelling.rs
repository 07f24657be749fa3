//! Converts a number to its size type, which this module calls its spelling.
//!
//! The number is built up bit by bit, by doubling its groups of three digits. This avoids dividing by 1000. Every bound
//! is on an associated type, so it is proved once, here, and generic code can spell a number that it does not know.

use typenum::{B0, B1, U1, U2, U3, U4, U5, U6, U7, U96, UInt, UTerm};

use super::{
    arithmetic::Concrete,
    fixed::{Billions, Fixed, Group, Millions, NumberOf, Thousands, Trillions},
    number::{LessThan, Number, Undefined},
    size::Dim,
};

/// The size that equals the number `N`, or `Else` if `N` is undefined or has over 15 digits.
pub type Spelled<N, Else> = <<N as Spell>::Groups as Groups>::Or<Else>;

/// What a number knows about sizes.
pub trait Spell {
    type Groups: Groups;
    /// [`Number::Case`] for sizes. A choice keeps only the bound that it declares, so each bound needs its own.
    type DimCase<Positive: Dim, Zero: Dim, Neither: Dim>: Dim;
    type ConcreteCase<Positive: Concrete, Zero: Concrete, Neither: Concrete>: Concrete;
}

macro_rules! spell {
    ($([$($high:ident)?] $number:ty => $groups:ty, $case:ident;)*) => {$(
        impl$(<$high: Number>)? Spell for $number {
            type Groups = $groups;
            type DimCase<Positive: Dim, Zero: Dim, Neither: Dim> = $case;
            type ConcreteCase<Positive: Concrete, Zero: Concrete, Neither: Concrete> = $case;
        }
    )*};
}

spell! {
    [] UTerm => Self, Zero;
    [H] UInt<H, B0> => <H::Groups as Groups>::Even, Positive;
    [H] UInt<H, B1> => <H::Groups as Groups>::Odd, Positive;
    [] Undefined => Self, Neither;
}

/// A number in groups of three digits, of which the first is not zero. Here 1024 is `Thousands<1, 24>`, and 0 is `UTerm`.
pub trait Groups {
    /// Twice this number.
    type Even: Groups;
    /// Twice this number, plus one.
    type Odd: Groups;
    /// These groups followed by `G`. This makes a const argument without computing it.
    type Then<const G: usize>: Groups
    where
        Fixed<G>: Group;
    /// The size, or `Else` if there is none.
    type Or<Else: Concrete>: Concrete;
    /// `D`, or [`TooLarge`] if there is no size.
    type Checked<D>;
}

/// The result for a number beyond the trillions. It is not a size, so the op that computed it does not compile.
pub struct TooLarge;

impl Groups for UTerm {
    type Even = Self;
    type Odd = Fixed<1>;
    type Then<const G: usize>
        = Undefined
    where
        Fixed<G>: Group;
    type Or<Else: Concrete> = Fixed<0>;
    type Checked<D> = D;
}

impl Groups for Undefined {
    type Even = Self;
    type Odd = Self;
    type Then<const G: usize>
        = Self
    where
        Fixed<G>: Group;
    type Or<Else: Concrete> = Else;
    type Checked<D> = TooLarge;
}

// Every binary prefix of a result passes through here, so it must not look its number up in the long table.
impl<const U: usize> Groups for Fixed<U>
where
    Self: Group,
{
    type Even = <Self as Group>::Even;
    type Odd = <Self as Group>::Odd;
    type Then<const G: usize>
        = <<Self as Group>::Alone as Alone>::Then<G>
    where
        Fixed<G>: Group;
    type Or<Else: Concrete> = <<Self as Group>::Alone as Alone>::Size;
    type Checked<D> = D;
}

/// A number of one group: a `Fixed`, or `UTerm` for 0. It has what [`Groups`] needs the long table for.
pub trait Alone {
    type Then<const G: usize>: Groups
    where
        Fixed<G>: Group;
    type Size: Concrete;
}

impl Alone for UTerm {
    type Then<const G: usize>
        = Undefined
    where
        Fixed<G>: Group;
    type Size = Fixed<0>;
}

impl<const U: usize> Alone for Fixed<U>
where
    Self: Group<Number: Leading> + Concrete,
{
    type Then<const G: usize>
        = Thousands<U, G>
    where
        Fixed<G>: Group;
    type Size = Self;
}

macro_rules! groups {
    ($($name:ident<$top:ident $(, $group:ident)*>: $even:ty, $odd:ty, then $then:ty, size $size:ty;)*) => {$(
        impl<const $top: usize $(, const $group: usize)*> Groups for $name<$top $(, $group)*>
        where
            Fixed<$top>: Group<Number: Leading> + Concrete,
            $(Fixed<$group>: Group,)*
        {
            type Even = $even;
            type Odd = $odd;
            type Then<const G: usize> = $then where Fixed<G>: Group;
            type Or<Else: Concrete> = $size;
            type Checked<D> = D;
        }
    )*};
}

type Even<Upper, const U: usize> = <<Fixed<U> as Group>::Even as Doubled>::Below<Upper>;
type Odd<Upper, const U: usize> = <<Fixed<U> as Group>::Odd as Doubled>::Below<Upper>;

groups! {
    Thousands<K, U>: Even<Fixed<K>, U>, Odd<Fixed<K>, U>,
        then Millions<K, U, G>, size <NumberOf<K> as Leading>::Before<K, U>;
    Millions<M, K, U>: Even<Thousands<M, K>, U>, Odd<Thousands<M, K>, U>, then Billions<M, K, U, G>, size Self;
    Billions<B, M, K, U>: Even<Millions<B, M, K>, U>, Odd<Millions<B, M, K>, U>,
        then Trillions<B, M, K, U, G>, size Self;
    Trillions<T, B, M, K, U>: Even<Billions<T, B, M, K>, U>, Odd<Billions<T, B, M, K>, U>, then Undefined, size Self;
}

/// The result of doubling one group, which is below 2000.
pub trait Doubled: Groups {
    /// Twice the groups `Upper`, with this number's thousand carried into them, and then its last group.
    type Below<Upper: Groups>: Groups;
}

impl Doubled for UTerm {
    type Below<Upper: Groups> = <Upper::Even as Groups>::Then<0>;
}

impl<const U: usize> Doubled for Fixed<U>
where
    Self: Groups + Group,
{
    type Below<Upper: Groups> = <Upper::Even as Groups>::Then<U>;
}

impl<const U: usize> Doubled for Thousands<1, U>
where
    Self: Groups,
    Fixed<U>: Group,
{
    type Below<Upper: Groups> = <Upper::Odd as Groups>::Then<U>;
}

/// A size in the table. With `Concrete` as the bound there, rustc would prove each of its supertraits for each entry.
pub trait Entry {
    type Size: Concrete;
}

impl<D: Concrete> Entry for D {
    type Size = D;
}

/// The number of a size's first group, which is any but zero.
pub trait Leading {
    /// The size whose groups are `K` and `U`. The first bound tells each impl what `K` is, so that it can prove that
    /// its result is a size.
    type Before<const K: usize, const U: usize>: Concrete
    where
        Fixed<K>: Group<Number = Self>,
        Fixed<U>: Group;
}

/// So many thousands and `Units` are more than 4096.
pub trait Above4096<Units> {}
impl<Units> Above4096<Units> for U4 where U96: LessThan<Units> {}

macro_rules! leading {
    ($([$($parameter:ident),*] $number:ty => $size:ty $(, $above:ident)?;)*) => {$(
        impl<$($parameter),*> Leading for $number {
            type Before<const K: usize, const U: usize> = $size where Fixed<K>: Group<Number = Self>, Fixed<U>: Group;
        }
        leading!(@above [$($parameter),*] $number $(, $above)?);
    )*};
    (@above $parameters:tt $number:ty) => {};
    (@above [$($parameter:ident),*] $number:ty, $above:ident) => {
        impl<$($parameter,)* Units> $above<Units> for $number {}
    };
}

leading! {
    [] U1 => <<Fixed<U> as Group>::After1 as Entry>::Size;
    [] U2 => <<Fixed<U> as Group>::After2 as Entry>::Size;
    [] U3 => <<Fixed<U> as Group>::After3 as Entry>::Size;
    [] U4 => <<Fixed<U> as Group>::After4 as Entry>::Size;
    [] U5 => Thousands<K, U>, Above4096;
    [] U6 => Thousands<K, U>, Above4096;
    [] U7 => Thousands<K, U>, Above4096;
    [H, A, B, C, D] UInt<UInt<UInt<UInt<H, A>, B>, C>, D> => Thousands<K, U>, Above4096;
}
