//! Formulas over sizes, which macros build to check their arguments and to compute their results.
//!
//! A formula is a [`Count`], so it always has a [`Value`], if only [`Undefined`]. Whether that value will do is asked
//! afterwards. rustc thus runs the arithmetic once, and an error shows the value, never a number in binary.
//!
//! Products and ratios keep names. The other formulas are exact for fixed sizes, and unknown for the rest.

use typenum::U0;

use super::{
    count::{Count, Scale},
    names::Names,
    number::{Ceiling, Equal, Exactly, Excess, Minus, Number, Plus, Undefined},
    rule::Rule,
};

/// A formula's number and names. Zero needs no names, and nothing is known of a number beside unknown names.
pub type Value<F> = <<F as Count>::Number as Number>::Case<
    <<F as Count>::Names as Names>::Case<Counted<<F as Count>::Number, <F as Count>::Names>, Uncounted, Undefined>,
    Counted<U0, ()>,
    <<F as Count>::Names as Names>::Case<Undefined, Uncounted, Undefined>,
>;

/// The value of a formula that has one.
pub struct Counted<N, M>(N, M);

/// The value of a formula that only run time can compute.
pub struct Uncounted;

/// The value of a formula in generic code, where its size `D` cannot be computed.
pub struct Open<D>(D);

/// Asks that a value is defined.
pub struct Holds<V>(pub V);

impl<N, M> Rule for Holds<Counted<N, M>> {
    type Out = ();
}

impl Rule for Holds<Uncounted> {
    type Out = ();
}

impl<D> Rule for Holds<Open<D>> {
    type Out = ();
}

/// `Self`, an integer literal's type, lets the size `D` of an [`Open`] value default to `usize`.
///
/// Stable Rust has no defaults for inferred types, bar one: an integer literal falls back to `i32`. If an annotation
/// gives `D`, the literal can only be a `u8`. If nothing does, it becomes an `i32`, and that makes `D` a `usize`.
pub trait DefaultSize<D> {}
impl DefaultSize<usize> for i32 {}
impl<D> DefaultSize<D> for u8 {}

type Quotient<L, R> = <<R as Count>::Names as Names>::Divides<<L as Count>::Names>;

/// `L / R`, if that leaves nothing over.
pub struct Ratio<L, R>(pub L, pub R);

impl<L: Count, R: Count> Count for Ratio<L, R> {
    type Number = Exactly<L::Number, R::Number>;
    type Names = Quotient<L, R>;
}

/// Defined if `L` equals `R`.
pub struct Equality<L, R>(pub L, pub R);

impl<L: Count, R: Count> Count for Equality<L, R> {
    type Number = Equal<L::Number, R::Number>;
    type Names = <Quotient<L, R> as Names>::Cancelled;
}

/// The smaller of `L` and `R`, which is also known when they have the same names.
pub struct Least<L, R>(pub L, pub R);

impl<L: Count, R: Count> Count for Least<L, R> {
    type Number = <Quotient<L, R> as Names>::NumberIfEmpty<Minus<L::Number, Excess<L::Number, R::Number>>>;
    type Names = <Quotient<L, R> as Names>::NamesIfEmpty<L::Names>;
}

macro_rules! lenient_checks {
    ($($(#[$doc:meta])* $name:ident = $number:ident;)*) => {$(
        $(#[$doc])*
        pub struct $name<L, R>(pub L, pub R);

        impl<L: Count, R: Count> Count for $name<L, R> {
            type Number = <Quotient<L, R> as Names>::NumberIfEmpty<$number<L::Number, R::Number>>;
            type Names = <Quotient<L, R> as Names>::NamesIfEmpty<()>;
        }
    )*};
}

lenient_checks! {
    /// Defined if `R` divides `L`, or if they have different names, so that only run time can tell.
    Divides = Exactly;
    /// Defined if `L` equals `R`, or if they have different names, so that only run time can tell.
    Matches = Equal;
}

/// Defined if both formulas are.
pub struct Both<L, R>(pub L, pub R);

impl<L: Count, R: Count> Count for Both<L, R> {
    type Number = Plus<L::Number, R::Number>;
    type Names = ();
}

macro_rules! fixed_formulas {
    ($($(#[$doc:meta])* $name:ident = $number:ident;)*) => {$(
        $(#[$doc])*
        pub struct $name<L, R>(pub L, pub R);

        impl<L: Count, R: Count> Count for $name<L, R> {
            type Number = <<(L, R) as Count>::Names as Names>::NumberIfEmpty<$number<L::Number, R::Number>>;
            type Names = <<(L, R) as Count>::Names as Names>::NamesIfEmpty<()>;
        }
    )*};
}

fixed_formulas! {
    /// `L + R`
    Sum = Plus;
    /// `L - R`, which is undefined below zero.
    Difference = Minus;
    /// `L - R`, or zero.
    Surplus = Excess;
    /// `L / R`, rounded up.
    Steps = Ceiling;
}

/// The size that a value has, or `usize` if it has none.
pub trait OrUnknown {
    type Size;
}

impl OrUnknown for Undefined {
    type Size = usize;
}

impl OrUnknown for Uncounted {
    type Size = usize;
}

impl<N, M: Scale<N>> OrUnknown for Counted<N, M> {
    type Size = M::Size;
}

impl<D> OrUnknown for Open<D> {
    type Size = D;
}
