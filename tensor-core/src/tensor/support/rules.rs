//! Functions that are type-checked and never called. Each applies one rule to the types of its arguments.

use std::marker::PhantomData;

use crate::shape::{Around, AsTuple, Axis, Broadcast, Cat, CutAxis, Dim, Fill, HasAxis, Known, NewAxis, Sizes};

pub fn never() -> ! {
    unreachable!("the rules of a macro are never run")
}

/// Hands the type of a result to the op.
pub fn settle<S>(_result: PhantomData<S>, _value: S) {}

/// `value`, once `gate` is known.
pub fn after<Gate: Known, V>(_gate: Gate, _value: V) -> Gate::Then<V> {
    never()
}

/// The size in a shape of one axis.
pub fn only<S: HasAxis<0>>(_shape: S) -> S::Size {
    never()
}

/// The shape, if it has an axis `DIM` to cut or join along.
pub fn cut<const DIM: isize, S: CutAxis<DIM, Slice = Gate>, Gate: Known>(_: Axis<DIM>, _shape: S) -> Gate::Then<S> {
    never()
}

/// The shape, if it has an axis `DIM` to work along.
pub fn along<const DIM: isize, S: HasAxis<DIM, Kept = Gate>, Gate: Known>(_: Axis<DIM>, _shape: S) -> Gate::Then<S> {
    never()
}

pub fn size_at<const DIM: isize, S: HasAxis<DIM>>(_shape: S) -> S::Size {
    never()
}

pub fn without<const DIM: isize, S: HasAxis<DIM>>(_shape: S) -> S::Without {
    never()
}

pub fn resized<const DIM: isize, S: HasAxis<DIM>, D: Dim>(_shape: S, _size: D) -> S::With<D> {
    never()
}

pub fn inserted<const DIM: isize, S: NewAxis<DIM, Inserted<D> = Out>, D: Dim, Out>(
    _: Axis<DIM>,
    _size: D,
    _shape: S,
) -> Out {
    never()
}

pub fn before<const DIM: isize, S: Around<DIM>>(_shape: S) -> S::Before {
    never()
}

pub fn behind<const DIM: isize, S: Around<DIM>>(_shape: S) -> S::After {
    never()
}

pub fn broadcast<S: Broadcast<R>, R>(_left: S, _right: R) -> S::Out {
    never()
}

/// The shape so far of a `cat!`, and the size that the next operand adds.
pub fn joined<const DIM: isize, S, R, Out, Added>(_: Axis<DIM>, _next: R, _so_far: S) -> (Out, Added)
where
    S: Cat<R, DIM, Out = Out, Added = Added>,
{
    never()
}

/// `sizes` with `size` for their `-1`.
pub fn filled<To: Sizes<List: Fill<D, Out = List>>, D, List: AsTuple>(_sizes: To, _size: D) -> List::Tuple {
    never()
}
