//! The size that `cat!` gives, if some parts' sizes are generic or named.
//!
//! The result is the sum in the written order, with the fixed sizes folded into one last term. Equal neighbours
//! multiply.

use typenum::{U0, U1};

use super::{
    Either, Formula, Multiplied, Rewrite, Shifted, Size, Symbolic,
    product::{Above, Factor, Fraction},
};
use crate::shape::{
    fixed::FixedSize,
    number::{Number, Plus},
    size::Dim,
    size_expr::Sum,
};

/// The sum `F` of the sizes that are joined. `REPEATED` says that all the parts are one variable.
pub struct Parts<F, const REPEATED: bool>(pub F);

impl<F: Addends, const REPEATED: bool> Symbolic for Parts<F, REPEATED> {
    type Formula = Terms<F::List<()>, (), U0>;
}

/// A size, or a sum of sizes.
pub trait Addends {
    type Total: Dim;
    /// The sizes as a list that goes on with `Rest`.
    type List<Rest>;
}

impl<D: Dim> Addends for D {
    type Total = D;
    type List<Rest> = (D, Rest);
}

impl<L: Addends, R: Addends> Addends for Sum<L, R> {
    type Total = <L::Total as Dim>::Plus<R::Total>;
    type List<Rest> = L::List<R::List<Rest>>;
}

// In concrete code. A name can have a different value in each part, as when new tokens join those in a cache. So
// `Seq + Seq` is `2 * Seq` only if the parts are one variable, or if an annotation says so.
impl<F: Addends> Either for Parts<F, false> {
    type Usual = usize;
    type Other = F::Total;
}

impl<F: Addends> Either for Parts<F, true> {
    type Usual = F::Total;
    type Other = usize;
}

/// A sum. `Pending` is a list of sizes, `Done` is a list of [`Term`]s, and the fixed sizes so far add up to `N`.
pub struct Terms<Pending, Done, N>(Pending, Done, N);

/// The size `D` times the number `N`.
pub struct Term<D, N>(D, N);

impl<D: FixedSize, Rest, Done, N: Number> Rewrite<0> for Terms<(D, Rest), Done, N> {
    type Out = Terms<Rest, Done, Plus<N, D::Number>>;
}

impl<Rest, Done, N> Rewrite<1> for Terms<(usize, Rest), Done, N> {
    type Out = usize;
}

impl<D, Rest, Init, Times: Number, N> Rewrite<2> for Terms<(D, Rest), (Init, Term<D, Times>), N> {
    type Out = Terms<Rest, (Init, Term<D, Plus<Times, U1>>), N>;
}

impl<D, Rest, Done, N> Rewrite<3> for Terms<(D, Rest), Done, N> {
    type Out = Terms<Rest, (Done, Term<D, U1>), N>;
}

// A single term is a product, in which the two halves of a size give that size again.
impl<D, N: Number> Rewrite<0> for Terms<(), ((), Term<D, N>), U0> {
    type Out = Fraction<(Factor<D, Above>, ()), (), Size<N>>;
}

/// A list of one or more terms.
pub trait AddUp {
    type Total: Dim;
}

impl<D: Dim, N: Number> AddUp for ((), Term<D, N>) {
    type Total = Multiplied<D, N>;
}

impl<Init, Previous, D: Dim, N: Number> AddUp for ((Init, Previous), Term<D, N>)
where
    (Init, Previous): AddUp,
{
    type Total = <<(Init, Previous) as AddUp>::Total as Dim>::Plus<Multiplied<D, N>>;
}

impl<Done: AddUp, N: Number> Formula for Terms<(), Done, N> {
    type Size = Shifted<Done::Total, N, U0>;
}
