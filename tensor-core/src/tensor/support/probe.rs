//! Evaluates a formula where its sizes are concrete, and leaves it open in generic code.
//!
//! No bound can say that a size is *not* concrete, but method lookup can pass over a method whose impl does not apply.

use std::ops::Deref;

use super::never;
use crate::shape::{Count, DefaultSize, Open, OrUnknown, Unknown, Value};

/// A formula about to be evaluated.
///
/// Method lookup tries [`Probe::evaluate`] first. If the formula holds a type parameter, which has no `Count`, it
/// goes on through `Deref` to [`Generic::evaluate`].
pub struct Probe<F>(F);

pub struct Generic;

pub fn probe<F>(formula: F) -> Probe<F> {
    Probe(formula)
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

/// A formula over some sizes of the shape `S`, which an earlier macro may have left open.
///
/// Lookup takes an open size for a concrete one. So if the shape is generic, and the formula may hold a `usize`, it
/// stops at [`Unsure::evaluate`], and the result is open too.
pub struct ProbeIn<S, F>(S, Unsure<F>);

pub struct Unsure<F>(Probe<F>);

pub fn probe_in<S, F>(shape: S, formula: F) -> ProbeIn<S, F> {
    ProbeIn(shape, Unsure(Probe(formula)))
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
    pub fn evaluate<Literal: DefaultSize<D>, D>(&self, _literal: Literal) -> Open<D> {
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
    pub fn evaluate<Literal: DefaultSize<D>, D>(&self, _literal: Literal) -> Open<D> {
        never()
    }
}

/// A formula that can be computed. Method lookup would compute a return type twice, so that is left to [`value`].
pub struct Exact<F>(F);

pub trait Evaluation {
    type Value;
}

impl<F: Count> Evaluation for Exact<F> {
    type Value = Value<F>;
}

impl<D> Evaluation for Open<D> {
    type Value = Self;
}

pub fn value<E: Evaluation>(_evaluation: E) -> E::Value {
    never()
}

pub fn size_or_unknown<V: OrUnknown>(_value: V) -> V::Size {
    never()
}
