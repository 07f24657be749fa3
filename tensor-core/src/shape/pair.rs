//! Rules for two sizes that meet.
//!
//! Coherence has no "not equal", so each rule splits on what its left side is: 1, `usize`, or anything else.

use typenum::{UInt, UTerm};

use super::{
    fixed::{Billions, Fixed, Millions, One, Small, Thousands, Trillions},
    number::NotAbove,
    size::{Dim, Name, Times},
};

/// Every size but `usize`.
pub trait Declared {}

/// Every size but `usize` and 1: those that never stretch.
pub trait Rigid: Declared {}

/// Any number but 1.
pub trait NotOne {}
impl NotOne for UTerm {}
impl<High, A, B> NotOne for UInt<UInt<High, A>, B> {}

impl<const N: usize> Declared for Fixed<N> {}
impl<const N: usize> Rigid for Fixed<N> where Self: Small<Number: NotOne> {}

/// Two sizes are equal, as far as their types tell. `Out` is the one that tells more.
pub trait Agree<R> {
    type Out;
}

impl<D: Declared> Agree<D> for D {
    type Out = D;
}

impl<D: Declared> Agree<usize> for D {
    type Out = D;
}

impl<R> Agree<R> for usize {
    type Out = R;
}

/// Two sizes broadcast to `Out`.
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

/// A size broadcasts to `Target` and leaves it as it is.
pub trait FitsInto<Target> {}
impl<Target> FitsInto<Target> for One {}
impl<Target> FitsInto<Target> for usize {}
impl<D: Rigid> FitsInto<D> for D {}
impl<D: Rigid> FitsInto<usize> for D {}

/// A size is no larger than `R`, as far as their types tell.
///
/// Every [`Dim`] must prove this of itself. So that it stays cheap, two sizes above 4096 are left to `cargo build`.
pub trait AtMost<R> {}
impl<const N: usize, R: Reaches<<Self as Small>::Number>> AtMost<R> for Fixed<N> where Self: Small {}
impl<R> AtMost<R> for usize {}

/// A size may be as large as the number `N`, which is at most 4096.
pub trait Reaches<N> {}
impl<const N: usize, Goal: NotAbove<<Self as Small>::Number>> Reaches<Goal> for Fixed<N> where Self: Small {}
impl<N> Reaches<N> for usize {}

/// A size may be above 4096.
pub trait MaybeLarge {}
impl MaybeLarge for usize {}

/// A size is 1, as far as its type tells. A name is not, whatever its value.
pub trait MaybeOne {}
impl MaybeOne for One {}
impl MaybeOne for usize {}

/// Implements these rules for the sizes other than `Fixed` and `usize`. Each is at most an `R` with the given bound.
macro_rules! other_sizes {
    ($([$($parameters:tt)*] $size:ty, R $(: $bound:ident)?;)*) => {$(
        impl<$($parameters)*> Declared for $size {}
        impl<$($parameters)*> Rigid for $size {}
        impl<$($parameters)*> MaybeLarge for $size {}
        impl<$($parameters)*, Goal> Reaches<Goal> for $size {}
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
    [N: Name] N, R;
}
