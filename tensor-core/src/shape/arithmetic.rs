//! `+`, `-`, `*`, `/` and the minimum of size types, which every [`Dim`] has with no other bound.
//!
//! With concrete operands each is a plain size. With a generic one it stays an associated type of `Dim`, which rustc
//! computes once a caller gives the sizes.

use std::marker::PhantomData;

use super::{
    count::{Count, NamesLeft},
    message::Message,
    names::Names,
    number::{ExactDiv, FloorDiv, Minus, Plus, Product, SaturatingMinus, Undefined},
    size::{Dim, Kind, Size},
    spelling::Spelled,
};

/// The operator of a division that rounds down.
pub const FLOOR: char = '⌊';

/// A size that is not a type parameter, and is not computed from one.
pub trait Concrete: Dim + Count {}
impl<D: Dim + Count> Concrete for D {}

/// The size may be `L OP R`. In generic code this bound is how macros learn what a size was computed from.
///
/// The impls are for the concrete sizes, any of which can be a result. So the bound says nothing about those.
pub trait ResultOf<L, const OP: char, R>: Computed + ComputedFrom<L> + ComputedFrom<R> {}
impl<D: Count, L, const OP: char, R> ResultOf<L, OP, R> for D {}

/// The size is not a type parameter.
pub trait Computed {}
impl<D: Count> Computed for D {}

/// The size may be the result of an operation on `Operand`.
pub trait ComputedFrom<Operand> {}
impl<D: Count, Operand> ComputedFrom<Operand> for D {}

type Scaled<M, N, Else> = <M as Names>::Scaled<N, Else>;
type NumberIn<D> = <D as Count>::Number;
/// The names of `L` if `R` has the same ones, and otherwise unknown. So `Seq + Seq` is `2 * Seq`, and `Seq + 1` is `usize`.
type SharedNames<L, R> = <NamesLeft<L, R> as Names>::NamesIfEmpty<<L as Count>::Names>;
/// `Then` if `L` and `R` have the same names, so that the types alone give their quotient.
type IfCancelled<L, R, Then, Else> = <NamesLeft<L, R> as Names>::SizeIfEmpty<Then, Else>;
type Cancelled<L, R, Else> = Scaled<NamesLeft<L, R>, ExactDiv<NumberIn<L>, NumberIn<R>>, Else>;

pub type SumOf<L, R> = Scaled<SharedNames<L, R>, Plus<NumberIn<L>, NumberIn<R>>, Impossible<L, '+', R>>;
pub type DifferenceOf<L, R> = Scaled<SharedNames<L, R>, Minus<NumberIn<L>, NumberIn<R>>, Impossible<L, '-', R>>;
pub type ProductOf<L, R> = Scaled<<(L, R) as Count>::Names, Product<NumberIn<L>, NumberIn<R>>, Impossible<L, '*', R>>;
pub type QuotientOf<L, R> = Cancelled<L, R, IfCancelled<L, R, Impossible<L, '/', R>, usize>>;
pub type FloorOf<L, R> =
    IfCancelled<L, R, Spelled<FloorDiv<NumberIn<L>, NumberIn<R>>, Impossible<L, '/', R>>, Cancelled<L, R, usize>>;
pub type MinOf<L, R> = Scaled<SharedNames<L, R>, Minus<NumberIn<L>, SaturatingMinus<NumberIn<L>, NumberIn<R>>>, usize>;

/// The associated types of [`Dim`] that do arithmetic.
macro_rules! arithmetic {
    () => {
        arithmetic! {
            Plus = Other::AddedTo<Self>, AddedTo = $crate::shape::SumOf<Other, Self>;
            Minus = Other::SubtractedFrom<Self>, SubtractedFrom = $crate::shape::DifferenceOf<Other, Self>;
            Times = Other::Multiplying<Self>, Multiplying = $crate::shape::ProductOf<Other, Self>;
            DividedBy = Other::Dividing<Self>, Dividing = $crate::shape::QuotientOf<Other, Self>;
            FloorDividedBy = Other::FloorDividing<Self>, FloorDividing = $crate::shape::FloorOf<Other, Self>;
            Min = Other::MinWith<Self>, MinWith = $crate::shape::MinOf<Other, Self>;
        }
    };
    (all $size:ty) => {
        arithmetic! {
            Plus = $size, AddedTo = $size;
            Minus = $size, SubtractedFrom = $size;
            Times = $size, Multiplying = $size;
            DividedBy = $size, Dividing = $size;
            FloorDividedBy = $size, FloorDividing = $size;
            Min = $size, MinWith = $size;
        }
    };
    ($($on_left:ident = $passed_on:ty, $on_right:ident = $computed:ty;)*) => {$(
        type $on_left<Other: Dim> = $passed_on;
        type $on_right<Other: Concrete> = $computed;
    )*};
}
pub(super) use arithmetic;

/// What `L OP R` is if it is negative, not a whole number, or too large: `Impossible<Fixed<7>, '/', Fixed<2>>`.
///
/// Generic code may compute any size, so this has to be a [`Dim`]. But a program that makes one does not build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Impossible<L, const OP: char, R>(PhantomData<(L, R)>);

impl<L, const OP: char, R> Count for Impossible<L, OP, R> {
    type Number = Undefined;
    type Names = ();
}

#[diagnostic::do_not_recommend]
impl<L: Dim, const OP: char, R: Dim> Dim for Impossible<L, OP, R> {
    type Stretched = Self;
    arithmetic!();
}

#[diagnostic::do_not_recommend]
impl<L: Size, const OP: char, R: Size> Size for Impossible<L, OP, R> {
    const KIND: Kind = refuse(L::KIND, OP, R::KIND);

    fn to_usize(self) -> usize {
        unreachable!("an impossible size has no value")
    }

    fn from_usize(_: usize) -> Self {
        _ = Self::KIND;
        Self(PhantomData)
    }
}

#[track_caller]
const fn refuse(left: Kind, operator: char, right: Kind) -> ! {
    let cause = match operator {
        '-' => "it is negative",
        '/' if matches!(right, Kind::Fixed(0)) => "the divisor is zero",
        '/' => "the division leaves a remainder",
        _ => "a fixed size has at most 15 digits",
    };
    let mut message = Message::cannot("compute the size ");
    message.size(left).text(" ").text(operator.encode_utf8(&mut [0; 4])).text(" ").size(right).fail(cause)
}
