//! Products and ratios of generic sizes, as a view's `-1` and a chunk have them.
//!
//! Equal sizes cancel, also inside a product or a quotient, and fixed sizes fold into one. The result is the other
//! factors in their order, then the fixed factor, the other divisors in their order, and the fixed divisor.

use typenum::U1;

use super::{Divided, Formula, Multiplied, Rewrite, Size, Symbolic};
use crate::shape::{
    arithmetic::ResultOf,
    count::Count,
    fixed::FixedSize,
    names::Names,
    number::{ExactDiv, Number},
    rule::Known,
    size::{Dim, Inferred, Times},
    size_expr::Ratio,
};

/// A fraction. `Pending` and `Done` are lists of [`Factor`]s, and the plain sizes so far multiply to `P / Q`.
pub struct Fraction<Pending, Done = (), P = (), Q = ()>(Pending, Done, P, Q);

/// The size `D`, on the side `S` of a fraction's bar.
pub struct Factor<D, S>(D, S);

pub struct Above;
pub struct Below;

pub trait Side {
    type Opposite: Side;
    type Select<IfAbove, IfBelow>;
    /// `N * D` above the bar, and `N` below it.
    type Multiply<N: Numerator, D: Dim>: Numerator;
    /// `N / D` below the bar, and `N` above it.
    type Divide<N: Dim, D: Dim>: Dim;
}

impl Side for Above {
    type Opposite = Below;
    type Select<IfAbove, IfBelow> = IfAbove;
    type Multiply<N: Numerator, D: Dim> = N::With<D>;
    type Divide<N: Dim, D: Dim> = N;
}

impl Side for Below {
    type Opposite = Above;
    type Select<IfAbove, IfBelow> = IfBelow;
    type Multiply<N: Numerator, D: Dim> = N;
    type Divide<N: Dim, D: Dim> = N::DividedBy<D>;
}

/// A size or nested tuples of sizes, as a list of factors on the side `S` that goes on with `Rest`.
pub trait Factors<S, Rest> {
    type List;
}

impl<D: Dim, S, Rest> Factors<S, Rest> for D {
    type List = (Factor<D, S>, Rest);
}

impl<S, Rest> Factors<S, Rest> for Inferred<-1> {
    type List = Rest;
}

macro_rules! tuple_factors {
    () => {
        impl<S, Rest> Factors<S, Rest> for () {
            type List = Rest;
        }
    };
    ($first:ident $($later:ident)*) => {
        impl<$first: Factors<S, Later>, $($later,)* S, Rest, Later> Factors<S, Rest> for ($first, $($later,)*)
        where
            ($($later,)*): Factors<S, Rest, List = Later>,
        {
            type List = $first::List;
        }
        tuple_factors!($($later)*);
    };
}

tuple_factors!(A B C D E F G H);

impl<L: Factors<Above, R::List>, R: Factors<Below, ()>> Symbolic for Ratio<L, R> {
    type Formula = <L::List as Known>::Then<Fraction<L::List>>;
}

/// The product of the sizes `F`, in an op on the shape `S`. If any size of `S` is generic, it can be annotated.
pub struct Merged<S, F>(pub S, pub F);

impl<S: Count, F: Count> Count for Merged<S, F> {
    type Number = F::Number;
    type Names = F::Names;
}

impl<S, F: Factors<Above, ()>> Symbolic for Merged<S, F> {
    type Formula = <F::List as Known>::Then<Fraction<F::List>>;
}

/// A size that has no name and is not generic.
pub trait Plain {}
impl Plain for usize {}
impl<D: FixedSize> Plain for D {}

/// A fraction whose next factor is `D`.
type Next<D, S, Rest, Done, P, Q> = Fraction<(Factor<D, S>, Rest), Done, P, Q>;

impl<D: Plain, S: Side, Rest, Done, P, Q> Rewrite<0> for Next<D, S, Rest, Done, P, Q> {
    type Out = Fraction<Rest, Done, S::Select<(P, D), P>, S::Select<Q, (Q, D)>>;
}

/// Removes `Item` from a list, if it has the place `PLACE`, counting from 1 at the end.
pub trait Remove<Item, const PLACE: u8> {
    type Out;
}

impl<Init, Item> Remove<Item, 1> for (Init, Item) {
    type Out = Init;
}

/// The rules 1 to 8 each cancel the next factor against one that is done.
macro_rules! cancel {
    ($($place:literal $(after $previous:literal)?),*) => {$(
        $(impl<Init: Remove<Item, $previous>, Last, Item> Remove<Item, $place> for (Init, Last) {
            type Out = (Init::Out, Last);
        })?

        impl<D, S: Side, Rest, Done, P, Q> Rewrite<$place> for Next<D, S, Rest, Done, P, Q>
        where
            Done: Remove<Factor<D, S::Opposite>, $place>,
        {
            type Out = Fraction<Rest, Done::Out, P, Q>;
        }
    )*};
}

cancel!(1, 2 after 1, 3 after 2, 4 after 3, 5 after 4, 6 after 5, 7 after 6, 8 after 7);

impl<L, R, S, Rest, Done, P, Q> Rewrite<9> for Next<Times<L, R>, S, Rest, Done, P, Q> {
    type Out = Next<L, S, (Factor<R, S>, Rest), Done, P, Q>;
}

// A name must not reach the next two rules, since `ResultOf` holds for every concrete size.
impl<D: Count, S, Rest, Done, P, Q> Rewrite<10> for Next<D, S, Rest, Done, P, Q> {
    type Out = Fraction<Rest, (Done, Factor<D, S>), P, Q>;
}

impl<D: ResultOf<L, '*', R>, L, R, S, Rest, Done, P, Q> Rewrite<11, (L, R)> for Next<D, S, Rest, Done, P, Q> {
    type Out = Next<L, S, (Factor<R, S>, Rest), Done, P, Q>;
}

impl<D: ResultOf<L, '/', R>, L, R, S: Side, Rest, Done, P, Q> Rewrite<12, (L, R)> for Next<D, S, Rest, Done, P, Q> {
    type Out = Next<L, S, (Factor<R, S::Opposite>, Rest), Done, P, Q>;
}

impl<D, S, Rest, Done, P, Q> Rewrite<13> for Next<D, S, Rest, Done, P, Q> {
    type Out = Fraction<Rest, (Done, Factor<D, S>), P, Q>;
}

/// A product of sizes, or `()` if there are none yet.
pub trait Numerator {
    type With<D: Dim>: Dim;
    type Scaled<N: Number>: Dim;
}

impl Numerator for () {
    type With<D: Dim> = D;
    type Scaled<N: Number> = Size<N>;
}

impl<First: Dim> Numerator for First {
    type With<D: Dim> = First::Times<D>;
    type Scaled<N: Number> = Multiplied<First, N>;
}

/// A list of factors that are done.
pub trait Simplified {
    /// The product of those above the bar.
    type Numerator: Numerator;
    /// `N`, divided by each of those below it.
    type Dividing<N: Dim>: Dim;
}

impl Simplified for () {
    type Numerator = ();
    type Dividing<N: Dim> = N;
}

impl<Init: Simplified, D: Dim, S: Side> Simplified for (Init, Factor<D, S>) {
    type Numerator = S::Multiply<Init::Numerator, D>;
    type Dividing<N: Dim> = S::Divide<Init::Dividing<N>, D>;
}

/// `R` if it divides `L`, and otherwise undefined.
type IfDivides<L, R> = ExactDiv<L, ExactDiv<L, R>>;
/// Whichever of two numbers divides the other, or else 1.
type Common<P, Q> = <IfDivides<P, Q> as Number>::Or<<IfDivides<Q, P> as Number>::Or<U1>>;
type Reduced<Done, P, Q> = Divided<
    <Done as Simplified>::Dividing<<<Done as Simplified>::Numerator as Numerator>::Scaled<ExactDiv<P, Common<P, Q>>>>,
    ExactDiv<Q, Common<P, Q>>,
>;

impl<Done: Simplified, P: Count, Q: Count> Formula for Fraction<(), Done, P, Q> {
    type Size = <<(P, Q) as Count>::Names as Names>::Case<Reduced<Done, P::Number, Q::Number>, usize, usize>;
}

// A macro takes a fixed number of steps. Any factors that are left stay as they are.
impl<Item, Rest, Done, P, Q> Formula for Fraction<(Item, Rest), Done, P, Q>
where
    Fraction<Rest, (Done, Item), P, Q>: Formula,
{
    type Size = <Fraction<Rest, (Done, Item), P, Q> as Formula>::Size;
}
