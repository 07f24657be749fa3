//! The dtypes of indices and masks.

use crate::{
    Element,
    shape::{IntegerTensor, MaskTensor},
};

/// The dtype of a mask: `bool`.
#[diagnostic::on_unimplemented(
    message = "cannot use a tensor of `{Self}` as a mask",
    label = "a mask holds bools: make one with a comparison, such as `ne(0)`; for indices, use `index_select`"
)]
pub trait MaskElement: SubscriptElement<Class = bool> {}

#[diagnostic::do_not_recommend]
impl MaskElement for bool {}

/// The dtype of indices: `i64` or `i32`.
#[diagnostic::on_unimplemented(
    message = "cannot use a tensor of `{Self}` as indices",
    label = "indices are `i64` or `i32`: for a mask, use `slice!(x[mask])`, or pass `mask.nonzero().squeeze::<1>()`",
    note = "convert other numbers with `to_dtype::<i64>()`, which would turn a mask into the indices 0 and 1"
)]
pub trait IndexElement: SubscriptElement<Class = i64> {}

#[diagnostic::do_not_recommend]
impl IndexElement for i64 {}

#[diagnostic::do_not_recommend]
impl IndexElement for i32 {}

/// The dtype of a tensor that can be a subscript.
pub trait SubscriptElement: Element {
    type Class: SubscriptClass;
}

pub trait SubscriptClass {
    /// The [`IndexKind`](crate::shape::IndexKind) of such a tensor of the shape `S`.
    type Kind<S>;
}

impl SubscriptClass for i64 {
    type Kind<S> = IntegerTensor<S>;
}

impl SubscriptClass for bool {
    type Kind<S> = MaskTensor<S>;
}

impl SubscriptElement for i64 {
    type Class = i64;
}

impl SubscriptElement for i32 {
    type Class = i64;
}

impl SubscriptElement for bool {
    type Class = bool;
}
