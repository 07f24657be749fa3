//! Rules on a pair of sizes.
//!
//! An impl cannot say "not equal", so each rule has one impl each for a left side of 1, `usize`, and anything else.

use typenum::{UInt, UTerm};

use super::{
    arithmetic::Impossible,
    fixed::{Billions, Fixed, Millions, One, Small, Thousands, Trillions},
    number::LessOrEqual,
    size::{Dim, Name, Times},
};

/// Every size but `usize`.
pub trait NotUsize {}

/// Every size but `usize` and 1. These sizes never broadcast.
pub trait Rigid: NotUsize {}

/// Any number but 1.
pub trait NotOne {}
impl NotOne for UTerm {}
impl<High, A, B> NotOne for UInt<UInt<High, A>, B> {}

impl<const N: usize> NotUsize for Fixed<N> {}
impl<const N: usize> Rigid for Fixed<N> where Self: Small<Number: NotOne> {}

/// The two sizes are equal, as far as their types show. If one is `usize`, `Out` is the other.
pub trait Agree<R> {
    type Out;
}

impl<D: NotUsize> Agree<D> for D {
    type Out = D;
}

impl<D: NotUsize> Agree<usize> for D {
    type Out = D;
}

impl<R> Agree<R> for usize {
    type Out = R;
}

/// The two sizes broadcast to `Out`.
pub trait Stretch<R> {
    type Out;
}

impl<R> Stretch<R> for One {
    type Out = R;
}

impl<D: Rigid> Stretch<D> for D {
    type Out = D;
}

impl<D: Rigid> Stretch<One> for D {
    type Out = D;
}

impl<D: Rigid> Stretch<usize> for D {
    type Out = D;
}

impl<R: Dim> Stretch<R> for usize {
    type Out = R::Stretched;
}

/// The size broadcasts to `Target` without enlarging it.
pub trait FitsInto<Target> {}
impl<Target> FitsInto<Target> for One {}
impl<Target> FitsInto<Target> for usize {}
impl<D: Rigid> FitsInto<D> for D {}
impl<D: Rigid> FitsInto<usize> for D {}

/// The size is at most `R`, as far as their types show.
///
/// Every [`Dim`] must prove that it is at most itself. To keep that cheap, two sizes above 4096 are compared later, at
/// `cargo build`.
pub trait AtMost<R> {}
impl<const N: usize, R: MaybeAtLeast<<Self as Small>::Number>> AtMost<R> for Fixed<N> where Self: Small {}
impl<R> AtMost<R> for usize {}

/// The size may be at least the number `N`, which is at most 4096.
pub trait MaybeAtLeast<N> {}
impl<const N: usize, Goal: LessOrEqual<<Self as Small>::Number>> MaybeAtLeast<Goal> for Fixed<N> where Self: Small {}
impl<N> MaybeAtLeast<N> for usize {}

/// The size may be above 4096.
pub trait MaybeLarge {}
impl MaybeLarge for usize {}

/// The size may be 1, as far as its type shows. A named size never counts as 1, whatever its value.
pub trait MaybeOne {}
impl MaybeOne for One {}
impl MaybeOne for usize {}

/// Implements these rules for the sizes other than `Fixed` and `usize`. Each is `AtMost<R>` if `R` meets the given
/// bound.
macro_rules! other_sizes {
    ($([$($parameters:tt)*] $size:ty, R $(: $bound:ident)?;)*) => {$(
        impl<$($parameters)*> NotUsize for $size {}
        impl<$($parameters)*> Rigid for $size {}
        impl<$($parameters)*> MaybeLarge for $size {}
        impl<$($parameters)*, Goal> MaybeAtLeast<Goal> for $size {}
        impl<$($parameters)*, R $(: $bound)?> AtMost<R> for $size {}
    )*};
}

other_sizes! {
    [const K: usize, const U: usize] Thousands<K, U>, R: MaybeLarge;
    [const M: usize, const K: usize, const U: usize] Millions<M, K, U>, R: MaybeLarge;
    [const B: usize, const M: usize, const K: usize, const U: usize] Billions<B, M, K, U>, R: MaybeLarge;
    [const T: usize, const B: usize, const M: usize, const K: usize, const U: usize]
        Trillions<T, B, M, K, U>, R: MaybeLarge;
    [A, B] Times<A, B>, R;
    [A, const OP: char, B] Impossible<A, OP, B>, R;
    [N: Name] N, R;
}
