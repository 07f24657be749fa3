//! Rules for two sizes that meet.
//!
//! Coherence has no "not equal", so each rule splits on what its left side is: 1, `usize`, or anything else.

use typenum::{UInt, UTerm};

use super::{
    fixed::{Billions, Fixed, FixedSize, Millions, One, Small, Thousands, Trillions},
    number::{Defined, Minus, Number},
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

macro_rules! rigid {
    ($([$($parameters:tt)*] $size:ty;)*) => {$(
        impl<$($parameters)*> Declared for $size {}
        impl<$($parameters)*> Rigid for $size {}
    )*};
}

rigid! {
    [const K: usize, const U: usize] Thousands<K, U>;
    [const M: usize, const K: usize, const U: usize] Millions<M, K, U>;
    [const B: usize, const M: usize, const K: usize, const U: usize] Billions<B, M, K, U>;
    [const T: usize, const B: usize, const M: usize, const K: usize, const U: usize] Trillions<T, B, M, K, U>;
    [A, B] Times<A, B>;
    [N: Name] N;
}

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
pub trait AtMost<R> {}
impl<R> AtMost<R> for usize {}
impl<N: Name, R> AtMost<R> for N {}
impl<A, B, R> AtMost<R> for Times<A, B> {}

/// A size may be as large as the number `N`.
pub trait Reaches<N> {}
impl<N> Reaches<N> for usize {}
impl<D: Name, N> Reaches<N> for D {}
impl<A, B, N> Reaches<N> for Times<A, B> {}

macro_rules! compare_fixed {
    ($($name:ident<$($group:ident),*>),*) => {$(
        impl<$(const $group: usize,)* R> AtMost<R> for $name<$($group),*>
        where
            Self: FixedSize,
            R: Reaches<<Self as FixedSize>::Number>,
        {
        }

        impl<$(const $group: usize,)* Goal: Number> Reaches<Goal> for $name<$($group),*>
        where
            Self: FixedSize,
            Minus<<Self as FixedSize>::Number, Goal>: Defined,
        {
        }
    )*};
}

compare_fixed!(Fixed<N>, Thousands<K, U>, Millions<M, K, U>, Billions<B, M, K, U>, Trillions<T, B, M, K, U>);

/// A size is 1, as far as its type tells. A name is not, whatever its value.
pub trait MaybeOne {}
impl MaybeOne for One {}
impl MaybeOne for usize {}
