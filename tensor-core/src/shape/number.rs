//! Arithmetic on typenum's numbers.
//!
//! A number is binary with its lowest bit outermost: `UInt<H, B0>` is `2h` and `UInt<H, B1>` is `2h + 1`.
//!
//! Every operation is a generic associated type with no conditions, where typenum's operators are traits. That keeps
//! `cargo check` quick, since no tree of bounds is proved beside the answer, and safe, since rustc waits for an
//! operand that is not inferred yet instead of searching for it. An operation with no answer gives [`Undefined`].

use typenum::{B0, B1, U1, UInt, UTerm};

/// The result of going below zero or of dividing unevenly. It absorbs every later operation, as NaN does.
pub struct Undefined;

/// Any number but zero and [`Undefined`].
pub trait Positive {}
impl<H, B> Positive for UInt<H, B> {}

/// `Self <= R`. As a bound this is much cheaper than a subtraction, since rustc remembers it of the upper bits.
pub trait NotAbove<R> {}
impl<R> NotAbove<R> for UTerm {}
impl<H: NotAbove<G>, G, Bit> NotAbove<UInt<G, Bit>> for UInt<H, B0> {}
impl<H: NotAbove<G>, G> NotAbove<UInt<G, B1>> for UInt<H, B1> {}
impl<H: Below<G>, G> NotAbove<UInt<G, B0>> for UInt<H, B1> {}

/// `Self < R`
pub trait Below<R> {}
impl<G, Bit> Below<UInt<G, Bit>> for UTerm {}
impl<H: NotAbove<G>, G> Below<UInt<G, B1>> for UInt<H, B0> {}
impl<H: Below<G>, G> Below<UInt<G, B0>> for UInt<H, B0> {}
impl<H: Below<G>, G, Bit> Below<UInt<G, Bit>> for UInt<H, B1> {}

pub type Plus<L, R> = <L as Number>::Plus<R>;
pub type Minus<L, R> = <R as Number>::TakenFrom<L>;
pub type Product<L, R> = <L as Number>::Times<R>;
/// `L / R`, if that leaves nothing over.
pub type Exactly<L, R> = <R as Number>::Divides<L>;
/// `L / R`, rounded down.
pub type Floor<L, R> = Exactly<Minus<L, <L as Number>::Modulo<R>>, R>;
/// `L / R`, rounded up.
pub type Ceiling<L, R> = Floor<Plus<L, Minus<R, U1>>, R>;
/// `L`, if it equals `R`.
pub type Equal<L, R> = <Minus<L, R> as Number>::IfZero<L>;
/// `L - R`, or zero if that is negative.
pub type Excess<L, R> = <Minus<L, R> as Number>::Or<UTerm>;

type Even<N> = <N as Number>::Even;
type Odd<N> = <N as Number>::Odd;

/// A natural number `n`, or [`Undefined`].
///
/// An impl sees the lowest bit of `Self` alone. So a binary operation takes two steps for each bit: one operand hands
/// its upper bits `h` to the other, through an item whose name tells its lowest bit and the carry.
pub trait Number {
    /// `2n`
    type Even: Number;
    /// `2n + 1`
    type Odd: Number;
    /// `n / 2`, if `n` is even.
    type Half: Number;
    /// `n`, or `D` if it is undefined.
    type Or<D: Number>: Number;
    /// `Positive`, `Zero` or `Neither`, as `n` is.
    type Case<Positive, Zero, Neither>;
    /// `R` if `n` is zero, and undefined if not.
    type IfZero<R: Number>: Number;

    /// `n + r`
    type Plus<R: Number>: Number;
    /// `n + r + 1`
    type PlusCarry<R: Number>: Number;
    /// `n + 2h`. In this and the next two, `h` is defined.
    type PlusEven<H: Number>: Number;
    /// `n + 2h + 1`
    type PlusOdd<H: Number>: Number;
    /// `n + 2h + 2`
    type PlusOddCarry<H: Number>: Number;

    /// `l - n`
    type TakenFrom<L: Number>: Number;
    /// `l - n - 1`
    type BorrowedFrom<L: Number>: Number;
    /// `n - 2h`, for a positive `h`.
    type MinusEven<H: Number>: Number;
    /// `n - 2h - 1`
    type MinusOdd<H: Number>: Number;
    /// `n - 2h - 2`
    type MinusOddBorrow<H: Number>: Number;

    /// `n * r`
    type Times<R: Number>: Number;
    /// `l / n`, if that leaves nothing over.
    type Divides<L: Number>: Number;
    /// `n / (2h + 1)`, if that leaves nothing over. The quotient's lowest bit is `n`'s, so no comparison is needed.
    type OverOdd<H: Number>: Number;
    /// `n % d`
    type Modulo<D: Number>: Number;
}

impl Number for UTerm {
    type Even = UTerm;
    type Odd = U1;
    type Half = UTerm;
    type Or<D: Number> = Self;
    type Case<Positive, Zero, Neither> = Zero;
    type IfZero<R: Number> = R;

    type Plus<R: Number> = R;
    type PlusCarry<R: Number> = R::PlusOdd<UTerm>;
    type PlusEven<H: Number> = Even<H>;
    type PlusOdd<H: Number> = Odd<H>;
    type PlusOddCarry<H: Number> = Even<H::PlusOdd<UTerm>>;

    type TakenFrom<L: Number> = L;
    type BorrowedFrom<L: Number> = L::MinusOdd<UTerm>;
    type MinusEven<H: Number> = Undefined;
    type MinusOdd<H: Number> = Undefined;
    type MinusOddBorrow<H: Number> = Undefined;

    type Times<R: Number> = UTerm;
    type Divides<L: Number> = Undefined;
    type OverOdd<H: Number> = UTerm;
    type Modulo<D: Number> = UTerm;
}

impl<K: Number> Number for UInt<K, B0> {
    type Even = UInt<Self, B0>;
    type Odd = UInt<Self, B1>;
    type Half = K;
    type Or<D: Number> = Self;
    type Case<Positive, Zero, Neither> = Positive;
    type IfZero<R: Number> = Undefined;

    type Plus<R: Number> = R::PlusEven<K>;
    type PlusCarry<R: Number> = R::PlusOdd<K>;
    type PlusEven<H: Number> = UInt<K::Plus<H>, B0>;
    type PlusOdd<H: Number> = UInt<K::Plus<H>, B1>;
    type PlusOddCarry<H: Number> = UInt<K::PlusCarry<H>, B0>;

    type TakenFrom<L: Number> = L::MinusEven<K>;
    type BorrowedFrom<L: Number> = L::MinusOdd<K>;
    type MinusEven<H: Number> = Even<H::TakenFrom<K>>;
    type MinusOdd<H: Number> = Odd<H::BorrowedFrom<K>>;
    type MinusOddBorrow<H: Number> = Even<H::BorrowedFrom<K>>;

    type Times<R: Number> = Even<K::Times<R>>;
    type Divides<L: Number> = K::Divides<L::Half>;
    type OverOdd<H: Number> = Even<K::OverOdd<H>>;
    type Modulo<D: Number> = Reduced<Even<K::Modulo<D>>, D>;
}

impl<K: Number> Number for UInt<K, B1> {
    type Even = UInt<Self, B0>;
    type Odd = UInt<Self, B1>;
    type Half = Undefined;
    type Or<D: Number> = Self;
    type Case<Positive, Zero, Neither> = Positive;
    type IfZero<R: Number> = Undefined;

    type Plus<R: Number> = R::PlusOdd<K>;
    type PlusCarry<R: Number> = R::PlusOddCarry<K>;
    type PlusEven<H: Number> = UInt<K::Plus<H>, B1>;
    type PlusOdd<H: Number> = UInt<K::PlusCarry<H>, B0>;
    type PlusOddCarry<H: Number> = UInt<K::PlusCarry<H>, B1>;

    type TakenFrom<L: Number> = L::MinusOdd<K>;
    type BorrowedFrom<L: Number> = L::MinusOddBorrow<K>;
    type MinusEven<H: Number> = Odd<H::TakenFrom<K>>;
    type MinusOdd<H: Number> = Even<H::TakenFrom<K>>;
    type MinusOddBorrow<H: Number> = Odd<H::BorrowedFrom<K>>;

    // `(2k + 1) * r` is `r + 2kr`. If `kr` is undefined then so is `r`, which absorbs it.
    type Times<R: Number> = R::PlusEven<K::Times<R>>;
    type Divides<L: Number> = L::OverOdd<K>;
    type OverOdd<H: Number> = Odd<<H::TakenFrom<K> as Number>::OverOdd<H>>;
    type Modulo<D: Number> = Reduced<Odd<K::Modulo<D>>, D>;
}

/// One step of long division: `N % D`, for an `N` below `2D`.
type Reduced<N, D> = <Minus<N, D> as Number>::Or<N>;

impl Number for Undefined {
    type Even = Self;
    type Odd = Self;
    type Half = Self;
    type Or<D: Number> = D;
    type Case<Positive, Zero, Neither> = Neither;
    type IfZero<R: Number> = Self;

    type Plus<R: Number> = Self;
    type PlusCarry<R: Number> = Self;
    type PlusEven<H: Number> = Self;
    type PlusOdd<H: Number> = Self;
    type PlusOddCarry<H: Number> = Self;

    type TakenFrom<L: Number> = Self;
    type BorrowedFrom<L: Number> = Self;
    type MinusEven<H: Number> = Self;
    type MinusOdd<H: Number> = Self;
    type MinusOddBorrow<H: Number> = Self;

    type Times<R: Number> = Self;
    type Divides<L: Number> = Self;
    type OverOdd<H: Number> = Self;
    type Modulo<D: Number> = Self;
}
