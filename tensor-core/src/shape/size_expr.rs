//! Size expressions: type-level arithmetic that macros use to check their arguments and compute their result shapes.
//!
//! An expression is a [`Count`], so it always has a [`Value`], though that may be [`Undefined`]. A separate rule then
//! checks the value. This way rustc does the arithmetic once, and errors never show a typenum number in binary.
//!
//! Products and ratios keep names. The other expressions are exact for fixed sizes, and give `usize` otherwise.

use typenum::U0;

use super::{
    count::{Count, NamesLeft, Scale},
    names::Names,
    number::{CeilDiv, Equal, ExactDiv, Minus, Number, Plus, SaturatingMinus, Undefined},
    rule::Rule,
};

/// The value of the expression `F`. Zero has no names, and any `usize` factor makes the value [`Dynamic`].
pub type Value<F> = <<F as Count>::Number as Number>::Case<
    <<F as Count>::Names as Names>::Case<Static<<F as Count>::Number, <F as Count>::Names>, Dynamic, Undefined>,
    Static<U0, ()>,
    <<F as Count>::Names as Names>::Case<Undefined, Dynamic, Undefined>,
>;

/// A value that is known at compile time: the number `N` times the names `M`.
pub struct Static<N, M>(N, M);

/// A value that is known only at run time.
pub struct Dynamic;

/// A value in generic code. Its size `D` comes from an annotation, or else from the module `symbolic`.
pub struct Uninferred<D>(D);

/// The rule that a value is not [`Undefined`].
pub struct IsDefined<V>(V);

impl<N, M> Rule for IsDefined<Static<N, M>> {
    type Out = ();
}

impl Rule for IsDefined<Dynamic> {
    type Out = ();
}

/// `L / R`, which is undefined unless the division is exact.
pub struct Ratio<L, R>(pub L, pub R);

impl<L: Count, R: Count> Count for Ratio<L, R> {
    type Number = ExactDiv<L::Number, R::Number>;
    type Names = NamesLeft<L, R>;
}

/// Defined if `L` equals `R`.
pub struct Equality<L, R>(pub L, pub R);

impl<L: Count, R: Count> Count for Equality<L, R> {
    type Number = Equal<L::Number, R::Number>;
    type Names = <NamesLeft<L, R> as Names>::Cancelled;
}

/// The smaller of `L` and `R`. It is known if both are fixed, or if they have the same names.
pub struct Minimum<L, R>(pub L, pub R);

impl<L: Count, R: Count> Count for Minimum<L, R> {
    type Number = <NamesLeft<L, R> as Names>::NumberIfEmpty<Minus<L::Number, SaturatingMinus<L::Number, R::Number>>>;
    type Names = <NamesLeft<L, R> as Names>::NamesIfEmpty<L::Names>;
}

macro_rules! lenient_checks {
    ($($(#[$doc:meta])* $name:ident = $number:ident;)*) => {$(
        $(#[$doc])*
        pub struct $name<L, R>(pub L, pub R);

        impl<L: Count, R: Count> Count for $name<L, R> {
            type Number = <NamesLeft<L, R> as Names>::NumberIfEmpty<$number<L::Number, R::Number>>;
            type Names = <NamesLeft<L, R> as Names>::NamesIfEmpty<()>;
        }
    )*};
}

lenient_checks! {
    /// Defined if `R` divides `L`. If their names differ it is also defined, and the check is left to run time.
    Divides = ExactDiv;
    /// Defined if `L` equals `R`. If their names differ it is also defined, and the check is left to run time.
    Matches = Equal;
}

/// Defined if both expressions are.
pub struct Both<L, R>(pub L, pub R);

impl<L: Count, R: Count> Count for Both<L, R> {
    type Number = Plus<L::Number, R::Number>;
    type Names = ();
}

macro_rules! fixed_size_exprs {
    ($($(#[$doc:meta])* $name:ident = $number:ident;)*) => {$(
        $(#[$doc])*
        pub struct $name<L, R>(pub L, pub R);

        impl<L: Count, R: Count> Count for $name<L, R> {
            type Number = <<(L, R) as Count>::Names as Names>::NumberIfEmpty<$number<L::Number, R::Number>>;
            type Names = <<(L, R) as Count>::Names as Names>::NamesIfEmpty<()>;
        }
    )*};
}

fixed_size_exprs! {
    /// `L + R`
    Sum = Plus;
    /// `L - R`, which is undefined below zero.
    Difference = Minus;
    /// `L - R`, or zero if that is negative.
    SaturatingDifference = SaturatingMinus;
    /// `L / R`, rounded up.
    CeilRatio = CeilDiv;
}

/// Converts a value to a size type, which is `usize` if the value is not known.
pub trait OrUnknown {
    type Size;
    /// The value without its number: [`Undefined`], or else [`Dynamic`].
    type Outline;
}

impl OrUnknown for Undefined {
    type Size = usize;
    type Outline = Self;
}

impl OrUnknown for Dynamic {
    type Size = usize;
    type Outline = Self;
}

impl<N, M: Scale<N>> OrUnknown for Static<N, M> {
    type Size = M::Size;
    type Outline = Dynamic;
}

impl<D> OrUnknown for Uninferred<D> {
    type Size = D;
    type Outline = Dynamic;
}
