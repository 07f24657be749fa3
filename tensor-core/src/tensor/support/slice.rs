//! The functions behind `slice!`. Each takes all the subscripts, and again the `values` that were not written as literals
//! or ranges, for their names.

use std::{marker::PhantomData, panic::Location};

use super::subscript::{IndexValue, NameCheck};
use crate::{
    DynTensor, Element, Result, Subscript, Tensor,
    autograd::Arg,
    layout,
    ops::operand::sealed::Sealed as _,
    shape::{AllAssignTo, Kind, Shape, Sizes},
    tensor::{
        assertions::assert_possible,
        operand::{Accepts, Operand, Seal},
        shape_check::{OrPanic, TypedSizes, check_operands},
    },
};
use tenshape_macros::on_demand;

#[track_caller]
#[on_demand(unoptimized)]
fn read(x: &DynTensor, subscripts: &[Subscript<'_>], values: &[&IndexValue]) -> Result<DynTensor> {
    x.read_at("slice", subscripts, &|selection| NameCheck { op: "slice", values, written: None }.run(selection))
}

/// The `kinds` are those of the slice and of the value.
#[on_demand(unoptimized)]
fn write(
    x: &mut DynTensor,
    subscripts: &[Subscript<'_>],
    values: &[&IndexValue],
    kinds: [&'static [Kind]; 2],
    value: Arg<'_>,
) -> Result<()> {
    let sizes = value.tensor().map_or_else(layout::Sizes::new, DynTensor::sizes);
    let names = NameCheck { op: "slice_assign", values, written: Some((kinds[0], TypedSizes::new(kinds[1], &sizes))) };
    x.assign_at(names.op, subscripts, value, &|selection| names.run(selection)).map(drop)
}

#[track_caller]
pub fn slice<S: Shape, T: Element, Out: Shape>(
    x: &Tensor<S, T>,
    subscripts: &[Subscript<'_>],
    values: &[&IndexValue],
    _: PhantomData<Out>,
) -> Tensor<Out, T> {
    const { assert_possible(Out::KINDS) };
    Tensor::verified("slice", read(&x.untyped, subscripts, values))
}

/// Borrows a tensor mutably. It is a method so that it dereferences references and smart pointers.
pub trait Writable {
    fn writable(&mut self) -> &mut Self {
        self
    }
}

impl<S, T> Writable for Tensor<S, T> {}

#[diagnostic::on_unimplemented(
    message = "cannot assign shape `{Self}` to a slice of shape `{Target}`",
    label = "counting from the right, each size must equal the slice's or be 1"
)]
pub trait AssignTo<Target> {}

#[diagnostic::do_not_recommend]
impl<S: Sizes<List: AllAssignTo<Target::List>>, Target: Sizes> AssignTo<Target> for S {}

#[track_caller]
pub fn assign<R: Operand, S: Shape, T: Accepts<R::DType>, Out: Shape>(
    x: &mut Tensor<S, T>,
    subscripts: &[Subscript<'_>],
    values: &[&IndexValue],
    shape: PhantomData<Out>,
    value: R,
) where
    R::Shape: AssignTo<Out>,
{
    let viewed_at = x.untyped.array.unread_view();
    // A view costs nothing to take. With a tensor among the subscripts, `write` checks the names.
    if values.iter().all(|value| matches!(value, IndexValue::Basic(_))) {
        check_operands!(check_broadcast(
            "slice_assign", Out: slice(x, subscripts, values, shape).size(), R::Shape: value.sizes(Seal); 0
        ));
    }
    write(&mut x.untyped, subscripts, values, [Out::KINDS, R::Shape::KINDS], value.untyped(Seal).arg()).or_panic();
    x.untyped.array.mark_as_written(viewed_at, Location::caller());
}

/// `slice!(x[..] += value)` and the like.
#[track_caller]
pub fn update<S: Shape, T: Element, Out: Shape>(
    x: &mut Tensor<S, T>,
    subscripts: &[Subscript<'_>],
    values: &[&IndexValue],
    shape: PhantomData<Out>,
    change: impl FnOnce(Tensor<Out, T>) -> Tensor<Out, T>,
) {
    // Taking the slice is part of this write, so it must not count as a read of the target.
    let viewed_at = x.untyped.array.unread_view();
    let changed = change(slice(x, subscripts, values, shape));
    write(&mut x.untyped, subscripts, values, [Out::KINDS; 2], Arg::Borrowed(&changed.untyped)).or_panic();
    x.untyped.array.mark_as_written(viewed_at, Location::caller());
}
