//! Arithmetic on typenum's numbers.
//!
//! A number is binary with its lowest bit outermost: `UInt<H, B0>` is `2h` and `UInt<H, B1>` is `2h + 1`.
//!
//! Every operation is a generic associated type with no bounds, whereas typenum's operators are traits. This keeps
//! `cargo check` fast, since rustc proves no tree of bounds. It also makes rustc wait for an operand that is not
//! inferred yet, rather than search for one. An operation with no valid result gives [`Undefined`].

use typenum::{B0, B1, U1, UInt, UTerm};

use super::spelling::Spell;

/// The result of a negative difference or an inexact division. Like NaN, it propagates through later operations.
pub struct Undefined;

/// Any number but [`Undefined`].
pub trait Defined: Number {}
impl Defined for UTerm {}
impl<H, B> Defined for UInt<H, B> where Self: Number {}

/// `Self <= R`. This bound is much cheaper than a subtraction, since rustc caches the result for the upper bits.
pub trait LessOrEqual<R> {}
impl<R> LessOrEqual<R> for UTerm {}
impl LessOrEqual<Self> for Undefined {}
impl<H: LessOrEqual<G>, G, Bit> LessOrEqual<UInt<G, Bit>> for UInt<H, B0> {}
impl<H: LessOrEqual<G>, G> LessOrEqual<UInt<G, B1>> for UInt<H, B1> {}
impl<H: LessThan<G>, G> LessOrEqual<UInt<G, B0>> for UInt<H, B1> {}

/// `Self < R`
pub trait LessThan<R> {}
impl<G, Bit> LessThan<UInt<G, Bit>> for UTerm {}
impl<H: LessOrEqual<G>, G> LessThan<UInt<G, B1>> for UInt<H, B0> {}
impl<H: LessThan<G>, G> LessThan<UInt<G, B0>> for UInt<H, B0> {}
impl<H: LessThan<G>, G, Bit> LessThan<UInt<G, Bit>> for UInt<H, B1> {}

pub type Plus<L, R> = <L as Number>::Plus<R>;
pub type Minus<L, R> = <R as Number>::TakenFrom<L>;
pub type Product<L, R> = <L as Number>::Times<R>;
/// `L / R`, or [`Undefined`] if the division is not exact.
pub type ExactDiv<L, R> = <R as Number>::Divides<L>;
/// `L / R`, rounded down.
pub type FloorDiv<L, R> = ExactDiv<Minus<L, <L as Number>::Modulo<R>>, R>;
/// `L / R`, rounded up.
pub type CeilDiv<L, R> = FloorDiv<Plus<L, Minus<R, U1>>, R>;
/// `L` if it equals `R`, and otherwise [`Undefined`].
pub type Equal<L, R> = <Minus<L, R> as Number>::IfZero<L>;
/// `L - R`, or zero if that is negative.
pub type SaturatingMinus<L, R> = <Minus<L, R> as Number>::Or<UTerm>;

type Even<N> = <N as Number>::Even;
type Odd<N> = <N as Number>::Odd;

/// A natural number `n`, or [`Undefined`].
///
/// An impl sees only the lowest bit of `Self`. So a binary operation takes two steps for each bit: one operand passes
/// its upper bits `h` to the other, through an associated type whose name encodes its lowest bit and the carry.
pub trait Number: Spell + LessOrEqual<Self> + Sized {
    /// `2n`
    type Even: Number;
    /// `2n + 1`
    type Odd: Number;
    /// `n / 2`, if `n` is even.
    type Half: Number;
    /// `n`, or `D` if it is undefined.
    type Or<D: Number>: Number;
    /// Selects `Positive`, `Zero` or `Neither`, according to `n`.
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
    /// `l / n`, if the division is exact.
    type Divides<L: Number>: Number;
    /// `n / (2h + 1)`, if the division is exact. The quotient's lowest bit equals `n`'s, so no comparison is needed.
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

    // `(2k + 1) * r` is `r + 2kr`. If `kr` is undefined then so is `r`, and so is the sum.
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
