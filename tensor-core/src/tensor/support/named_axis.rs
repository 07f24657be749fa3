//! What the name of an axis expands to. Each function only passes types along.

use std::marker::PhantomData;

use tenshape_macros::brief_bounds;

use super::Int;
use crate::shape::{Axis, HasAxisNamed, NamedAxes};

/// The axis of the shape `S` that is named `Name`. `_tag` must be an integer literal.
#[brief_bounds]
pub fn find_axis<S: HasAxisNamed<N, I, DIM>, N, I, const DIM: isize>(
    _shape: PhantomData<S>,
    _name: PhantomData<N>,
    _tag: I,
) -> Axis<DIM> {
    Axis
}

pub fn named_axes<S, A>(_shape: PhantomData<S>, _axes: A) -> NamedAxes<S, A> {
    NamedAxes(PhantomData)
}

pub fn type_of<S>(_value: S) -> PhantomData<S> {
    PhantomData
}

pub fn found_axis<const DIM: isize>(_: PhantomData<Axis<DIM>>) -> Axis<DIM> {
    Axis
}

pub fn found_int<const DIM: isize>(_: PhantomData<Axis<DIM>>) -> Int<DIM> {
    Int
}

pub fn found_number<const DIM: isize>(_: PhantomData<Axis<DIM>>) -> isize {
    DIM
}
