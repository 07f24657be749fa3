//! Functions that are type-checked and never called. Each applies one rule to the types of its arguments.

use std::{marker::PhantomData, ops::Deref};

use crate::shape::{
    Around, AsTuple, Axis, Broadcast, Cat, CutAxis, Dim, Fill, HasAxis, Known, LeadingAxes, NewAxis, Sizes, WithLast,
};

pub fn never() -> ! {
    unreachable!("the rules of a macro are never run")
}

/// Infers the type of `_result`, which the op receives, from `_value`.
pub fn set_result_type<S>(_result: PhantomData<S>, _value: S) {}

/// Like [`set_result_type`], but only once the type of `_gate` is inferred.
pub fn set_result_type_after<Gate: Known, V>(_gate: Gate, _result: PhantomData<Gate::Then<V>>, _value: V) {}

/// Returns `_value`, but only once the type of `_gate` is inferred.
pub fn after<Gate: Known, V>(_gate: Gate, _value: V) -> Gate::Then<V> {
    never()
}

/// The size in a shape of one axis.
pub fn only<S: HasAxis<0>>(_shape: S) -> S::Size {
    never()
}

/// Returns the shape, if it has the axis `DIM`.
pub fn require_axis<const DIM: isize, S: CutAxis<DIM, Slice = Gate>, Gate: Known>(
    _: Axis<DIM>,
    _shape: S,
) -> Gate::Then<S> {
    never()
}

/// Returns the shape, if it has the axis `DIM`. A scalar counts as having the axes 0 and -1.
pub fn require_axis_or_scalar<const DIM: isize, S: HasAxis<DIM, Kept = Gate>, Gate: Known>(
    _: Axis<DIM>,
    _shape: S,
) -> Gate::Then<S> {
    never()
}

pub fn size_at<const DIM: isize, S: HasAxis<DIM>>(_: Axis<DIM>, _shape: S) -> S::Size {
    never()
}

pub fn without<const DIM: isize, S: HasAxis<DIM>>(_shape: S) -> S::Without {
    never()
}

pub fn slice_along<const DIM: isize, S: CutAxis<DIM>>(_: Axis<DIM>, _shape: S) -> S::Slice {
    never()
}

pub fn resized<const DIM: isize, S: HasAxis<DIM>, D: Dim>(_: Axis<DIM>, _shape: S, _size: D) -> S::With<D> {
    never()
}

/// A shape whose last size is about to be replaced.
///
/// Method lookup tries [`LastAxis::resized`] first, whose result is still `EndsWith` in code generic over rank. If the
/// shape has only the bound `HasAxis`, lookup continues through `Deref`.
pub struct LastAxis<S>(pub AnyAxis<S>);

pub struct AnyAxis<S>(pub S);

impl<S: CutAxis<-1, Without: LeadingAxes>> LastAxis<S> {
    pub fn resized<D: Dim>(&self, _size: D) -> WithLast<S, D> {
        never()
    }
}

impl<S> Deref for LastAxis<S> {
    type Target = AnyAxis<S>;

    fn deref(&self) -> &AnyAxis<S> {
        &self.0
    }
}

impl<S: HasAxis<-1>> AnyAxis<S> {
    pub fn resized<D: Dim>(&self, _size: D) -> S::With<D> {
        never()
    }
}

pub fn inserted<const DIM: isize, S: NewAxis<DIM, Inserted<D> = Out>, D: Dim, Out>(
    _: Axis<DIM>,
    _size: D,
    _shape: S,
) -> Out {
    never()
}

pub fn sizes_before<const DIM: isize, S: Around<DIM>>(_: Axis<DIM>, _shape: S) -> S::Before {
    never()
}

pub fn sizes_after<const DIM: isize, S: Around<DIM>>(_: Axis<DIM>, _shape: S) -> S::After {
    never()
}

pub fn broadcast<S: Broadcast<R>, R>(_left: S, _right: R) -> S::Out {
    never()
}

/// For `cat!`: returns the shape so far, and the size that the next operand adds to the axis.
pub fn joined<const DIM: isize, S, R, Out, Added>(_: Axis<DIM>, _next: R, _so_far: S) -> (Out, Added)
where
    S: Cat<R, DIM, Out = Out, Added = Added>,
{
    never()
}

/// Replaces the `-1` in `_sizes` with `_size`.
pub fn filled<To: Sizes<List: Fill<D, Out = List>>, D, List: AsTuple>(_sizes: To, _size: D) -> List::Tuple {
    never()
}
