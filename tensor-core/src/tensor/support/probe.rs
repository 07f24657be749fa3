//! Evaluates a size expression if its sizes are concrete, and makes a formula of it in generic code.
//!
//! No bound can say that a size is *not* concrete, or that two sizes differ. But method lookup skips a method whose impl
//! does not apply, and goes on through `Deref`. So each chain of types here is a list of cases, and the first wins.

use std::ops::Deref;

use super::never;
use crate::shape::{
    Count, IsDefined, Known, LAST_RULE, Names, OneOf, OrUnknown, Parts, Rewrite, Settle, Symbolic, Uninferred, Value,
};

/// A size expression that is about to be evaluated. If it contains a type parameter, it is not a `Count`.
pub struct Probe<F>(F);

/// A size expression in generic code.
pub struct InGenericCode<F>(F);

/// A size expression in generic code that has no formula.
pub struct Opaque;

pub fn probe<F>(size_expr: F) -> Probe<F> {
    Probe(size_expr)
}

macro_rules! next_case {
    ($([$($parameters:tt)*] $case:ty => $next:ty;)*) => {$(
        impl<$($parameters)*> Deref for $case {
            type Target = $next;

            fn deref(&self) -> &$next {
                never()
            }
        }
    )*};
}

next_case! {
    [F] Probe<F> => InGenericCode<F>;
    [F] InGenericCode<F> => Opaque;
}

impl<F: Count> Probe<F> {
    pub fn evaluate(&self) -> Exact<F> {
        never()
    }

    pub fn evaluate_if_concrete(&self) -> Exact<F> {
        never()
    }
}

impl<F: Count, const REPEATED: bool> Probe<Parts<F, REPEATED>> {
    pub fn evaluate<D>(&self) -> Total<D, F, REPEATED> {
        never()
    }
}

impl<F: Symbolic> InGenericCode<F> {
    /// If the shape is not inferred yet, as in a closure, then neither is the result, and rustc asks for its type.
    pub fn evaluate<D>(&self) -> <F::Formula as Known>::Then<Open<D, F::Formula>> {
        never()
    }
}

impl Opaque {
    pub fn evaluate<D>(&self) -> Open<D, usize> {
        never()
    }

    pub fn evaluate_if_concrete(&self) -> Exact<usize> {
        never()
    }
}

/// An expression that [`Evaluation`] can compute. Method lookup would compute a return type twice.
pub struct Exact<F>(F);

impl<F> Exact<F> {
    pub fn simplify(self) -> Self {
        self
    }

    pub fn settle(self) -> ((), (), ()) {
        never()
    }
}

/// The sum `F` of the concrete sizes that `cat!` joins. Unless they are all fixed, its size `D` is open.
pub struct Total<D, F, const REPEATED: bool>(D, F);

impl<D, F, const REPEATED: bool> Total<D, F, REPEATED> {
    pub fn simplify(self) -> Self {
        self
    }
}

next_case! { [D, F, const REPEATED: bool] Total<D, F, REPEATED> => Open<D, OneOf<Parts<F, REPEATED>>>; }

/// The formula `F`, to which the rule `RULE` is tried next. Its size `D` is open until it is settled.
pub struct Open<D, F, const RULE: u8 = 0>(D, F);

macro_rules! next_rules {
    ($($rule:literal)*) => { next_case! { $([D, F] Open<D, F, { $rule - 1 }> => Open<D, F, $rule>;)* } };
}

next_rules!(1 2 3 4 5 6 7 8 9 10 11 12 13);
next_case! { [D, F] Open<D, F, 13> => Open<D, F, LAST_RULE>; }

/// Applies the first rule that fits. It is a trait, since an inherent impl could not leave `Found` to inference.
pub trait Simplify<Found> {
    type Out;

    fn simplify(&self) -> Self::Out {
        never()
    }
}

impl<D, F: Rewrite<RULE, Found>, Found, const RULE: u8> Simplify<Found> for Open<D, F, RULE> {
    type Out = Open<D, F::Out>;
}

impl<D, F: Settle<D, RULE>, const RULE: u8> Open<D, F, RULE> {
    /// Returns the size, what it must be, and what the op has to check. The macro assigns the second to the first, so
    /// that a mismatch is rustc's usual error.
    pub fn settle(&self) -> (D, F::Size, F::Claim) {
        never()
    }
}

pub trait Evaluation {
    type Value;
}

impl<F: Count> Evaluation for Exact<F> {
    type Value = Value<F>;
}

impl<D, F: Count, const REPEATED: bool> Evaluation for Total<D, F, REPEATED> {
    type Value = <F::Names as Names>::Case<Value<F>, Uninferred<D>, Uninferred<D>>;
}

impl<D, F> Evaluation for Open<D, F> {
    type Value = Uninferred<D>;
}

/// Returns the rule that the value is defined, and its size, which is `usize` if it is not known.
///
/// rustc pays for each mention of a computed type, and for each expression whose type holds a binary number. So this
/// names the value once, and returns neither.
pub fn solution<E: Evaluation<Value = V>, V: OrUnknown>(_evaluation: E) -> (IsDefined<V::Outline>, V::Size) {
    never()
}

/// As [`solution`], without the work of finding the size.
pub fn is_defined<E: Evaluation<Value = V>, V: OrUnknown>(_evaluation: E) -> IsDefined<V::Outline> {
    never()
}
