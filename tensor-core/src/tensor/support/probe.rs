//! Evaluates a size expression if its sizes are concrete, and leaves it to type inference in generic code.
//!
//! No bound can say that a size is *not* concrete. But method lookup skips a method whose impl does not apply.

use std::ops::Deref;

use super::never;
use crate::shape::{Count, DefaultSize, OrUnknown, Uninferred, Unknown, Value};

/// A size expression that is about to be evaluated.
///
/// Method lookup tries [`Probe::evaluate`] first. If the expression contains a type parameter, which is not a `Count`,
/// lookup continues through `Deref` to [`Generic::evaluate`].
pub struct Probe<F>(F);

pub struct Generic;

pub fn probe<F>(size_expr: F) -> Probe<F> {
    Probe(size_expr)
}

impl<F: Count> Probe<F> {
    pub fn evaluate(&self, _literal: i32) -> Exact<F> {
        never()
    }
}

impl<F> Deref for Probe<F> {
    type Target = Generic;

    fn deref(&self) -> &Generic {
        &Generic
    }
}

/// A size expression over sizes of the shape `S`, which an earlier macro may have left to type inference.
///
/// Method lookup mistakes such a size for a concrete one. So if the shape is generic and the expression may contain a
/// `usize`, lookup stops at [`Unsure::evaluate`], which leaves the result to type inference too.
pub struct ProbeIn<S, F>(S, Unsure<F>);

pub struct Unsure<F>(Probe<F>);

pub fn probe_in<S, F>(shape: S, size_expr: F) -> ProbeIn<S, F> {
    ProbeIn(shape, Unsure(Probe(size_expr)))
}

impl<S: Count, F: Count> ProbeIn<S, F> {
    pub fn evaluate(&self, _literal: i32) -> Exact<F> {
        never()
    }
}

impl<S, F> Deref for ProbeIn<S, F> {
    type Target = Unsure<F>;

    fn deref(&self) -> &Unsure<F> {
        &self.1
    }
}

impl<F: Count<Names = Unknown>> Unsure<F> {
    pub fn evaluate<Literal: DefaultSize<D>, D>(&self, _literal: Literal) -> Uninferred<D> {
        never()
    }
}

impl<F> Deref for Unsure<F> {
    type Target = Probe<F>;

    fn deref(&self) -> &Probe<F> {
        &self.0
    }
}

impl Generic {
    pub fn evaluate<Literal: DefaultSize<D>, D>(&self, _literal: Literal) -> Uninferred<D> {
        never()
    }
}

/// An expression that can be computed. [`value`] computes it, since method lookup would compute a return type twice.
pub struct Exact<F>(F);

pub trait Evaluation {
    type Value;
}

impl<F: Count> Evaluation for Exact<F> {
    type Value = Value<F>;
}

impl<D> Evaluation for Uninferred<D> {
    type Value = Self;
}

pub fn value<E: Evaluation>(_evaluation: E) -> E::Value {
    never()
}

pub fn size_or_unknown<V: OrUnknown>(_value: V) -> V::Size {
    never()
}
