//! The size that a macro computes in generic code, spelled as a user would write it.
//!
//! A size expression becomes a formula, rules rewrite that step by step, and what is left gives a size in terms of
//! [`Dim`]'s arithmetic. No bound can say that two types differ. So the rules are numbered, and method lookup in
//! `tensor::support::probe` finds the first that applies.

mod annotation;
mod product;
mod sum;

use typenum::{U0, U1};

pub use self::{annotation::*, product::Merged, sum::Parts};
use super::{
    arithmetic::FLOOR,
    count::Count,
    number::{Minus, Plus},
    size::Dim,
    size_expr::{CeilRatio, Difference, Minimum, Sum},
    spelling::{Spell, Spelled},
};

/// A size expression that generic code can compute. Any other gives a `usize` there.
pub trait Symbolic {
    type Formula;
}

/// A formula, and the size that it gives if it is rewritten no further.
pub trait Formula {
    type Size;
}

impl<D: Dim> Formula for D {
    type Size = D;
}

/// The rule numbered `RULE` applies to this formula. `Found` holds any types that the rule has to infer.
pub trait Rewrite<const RULE: u8, Found = ()> {
    type Out;
}

/// The rule that leaves a formula as it is.
pub const LAST_RULE: u8 = 14;

impl<F> Rewrite<LAST_RULE> for F {
    type Out = F;
}

type Case<N, Positive, Zero, Neither> = <N as Spell>::DimCase<Positive, Zero, Neither>;
type Size<N> = Spelled<N, usize>;
/// `Changed`, or `D` if the number `N` is 1.
type UnlessOne<N, Changed, D> = Case<Minus<N, U1>, Changed, D, Changed>;

/// `D + (Up - Down)` for two numbers. This and the next three leave out an operation that would change nothing.
pub type Shifted<D, Up, Down> =
    Case<Minus<Up, Down>, <D as Dim>::Plus<Size<Minus<Up, Down>>>, D, <D as Dim>::Minus<Size<Minus<Down, Up>>>>;
pub type Multiplied<D, N> = UnlessOne<N, <D as Dim>::Times<Size<N>>, D>;
type Divided<D, N> = UnlessOne<N, <D as Dim>::DividedBy<Size<N>>, D>;
pub type FloorDivided<D, N> = UnlessOne<N, <D as Dim>::FloorDividedBy<Size<N>>, D>;

// A range of a slice.
impl<D: Dim, Cut: Count<Names = ()>> Symbolic for Difference<D, Cut> {
    type Formula = Shifted<D, U0, Cut::Number>;
}

// A range with a step.
impl<D: Dim, Cut: Count<Names = ()>, Step: Count<Names = ()>> Symbolic for CeilRatio<Difference<D, Cut>, Step> {
    type Formula = FloorDivided<Shifted<D, Step::Number, Plus<Cut::Number, U1>>, Step::Number>;
}

// Padding.
impl<D: Dim, Cut: Count<Names = ()>, Added: Count<Names = ()>> Symbolic for Sum<Difference<D, Cut>, Added> {
    type Formula = Shifted<D, Added::Number, Cut::Number>;
}

// The diagonal of a square.
impl<D: Dim> Symbolic for Minimum<D, D> {
    type Formula = D;
}

/// `L OP R` in a list of sizes. It is never simplified, so that the value has the type that is written alike.
#[derive(Clone, Copy)]
pub struct Operation<L, const OP: char, R>(pub L, pub R);

macro_rules! operations {
    ($($operator:tt => $size:ident),*) => {$(
        impl<L: Dim, R: Dim> Formula for Operation<L, $operator, R> {
            type Size = L::$size<R>;
        }
    )*};
}

operations!('+' => Plus, '-' => Minus, '*' => Times, '/' => DividedBy, FLOOR => FloorDividedBy);

impl<L: Count, const OP: char, R: Count, Out: Count> Count for Operation<L, OP, R>
where
    Self: Formula<Size = Out>,
{
    type Number = Out::Number;
    type Names = Out::Names;
}

impl<L, const OP: char, R> Symbolic for Operation<L, OP, R> {
    type Formula = Self;
}

impl<L, const OP: char> Rewrite<0> for Operation<L, OP, usize> {
    type Out = usize;
}
