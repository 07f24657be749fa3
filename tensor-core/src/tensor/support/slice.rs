//! What `slice!` calls.

use std::{marker::PhantomData, ops, panic::Location};

use super::sizes::PositionArgument;
use crate::{
    Element, Index, Tensor,
    shape::{AllAssignTo, Shape, Sizes},
    tensor::{
        claim::{OrPanic, check_operands},
        operand::{Accepts, Operand, Seal},
    },
};

pub fn range(start: Option<isize>, end: Option<isize>, inclusive: bool, step: usize) -> Index {
    let end = match end {
        Some(-1) if inclusive => None,
        Some(last) if inclusive => Some(last.saturating_add(1)),
        end => end,
    };
    Index::Range { start, end, step }
}

/// An index that was not written as a literal or a range. `Effect` is what it does to its axis.
#[derive(Clone, Copy)]
pub struct Item<Effect> {
    pub index: Index,
    effect: PhantomData<Effect>,
}

pub trait Effect {
    /// What is left of an axis of the size `D`, as a shape.
    type On<D>;
}

pub struct Removes;
pub struct Keeps;
pub struct Shortens;

impl Effect for Removes {
    type On<D> = ();
}

impl Effect for Keeps {
    type On<D> = (D,);
}

impl Effect for Shortens {
    type On<D> = (usize,);
}

#[diagnostic::on_unimplemented(
    message = "cannot index a tensor with a value of type `{Self}`",
    label = "expected an integer or a range; for a tensor of indices, use `index_select` or `gather`",
    note = "for a mask of rows, give `index_select` its `nonzero` positions; for one of elements, use `masked_select`"
)]
pub trait ItemArgument {
    type Effect;
    fn index(self) -> Index;
}

#[diagnostic::do_not_recommend]
impl<P: PositionArgument> ItemArgument for P {
    type Effect = Removes;

    fn index(self) -> Index {
        Index::At(self.offset())
    }
}

macro_rules! range_items {
    ($(
        $type:ident$(<$position:ident>)?: $effect:ty = |$range:pat_param| $start:expr, $end:expr, $inclusive:literal;
    )*) => {$(
        #[diagnostic::do_not_recommend]
        impl$(<$position: PositionArgument + Copy>)? ItemArgument for ops::$type$(<$position>)? {
            type Effect = $effect;

            fn index(self) -> Index {
                let $range = self;
                range($start, $end, $inclusive, 1)
            }
        }
    )*};
}

range_items! {
    RangeFull: Keeps = |_| None, None, false;
    Range<P>: Shortens = |bounds| Some(bounds.start.offset()), Some(bounds.end.offset()), false;
    RangeFrom<P>: Shortens = |bounds| Some(bounds.start.offset()), None, false;
    RangeTo<P>: Shortens = |bounds| None, Some(bounds.end.offset()), false;
    RangeInclusive<P>: Shortens = |bounds| Some(bounds.start().offset()), Some(bounds.end().offset()), true;
    RangeToInclusive<P>: Shortens = |bounds| None, Some(bounds.end.offset()), true;
}

pub fn item<I: ItemArgument<Effect = E>, E>(item: I) -> Item<E> {
    Item { index: item.index(), effect: PhantomData }
}

pub fn indexed<E: Effect, D>(_item: Item<E>, _size: D) -> E::On<D> {
    super::never()
}

#[track_caller]
pub fn slice<S: Shape, T: Element, Out: Shape>(
    x: &Tensor<S, T>,
    indices: &[Index],
    _: PhantomData<Out>,
) -> Tensor<Out, T> {
    Tensor::verified("slice", x.untyped.slice(indices))
}

/// Borrows a tensor to write to, from wherever a method call can reach it.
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
    indices: &[Index],
    shape: PhantomData<Out>,
    value: R,
) where
    R::Shape: AssignTo<Out>,
{
    let viewed_at = x.untyped.array.unread_view();
    check_operands!(check_broadcast(
        "slice_assign", Out: slice(x, indices, shape).size(), R::Shape: value.sizes(Seal); 0
    ));
    x.untyped.slice_assign(indices, value.untyped(Seal)).or_panic();
    x.untyped.array.mark_as_written(viewed_at, Location::caller());
}

/// `slice!(x[..] += value)` and the like.
#[track_caller]
pub fn update<S: Shape, T: Element, Out: Shape>(
    x: &mut Tensor<S, T>,
    indices: &[Index],
    shape: PhantomData<Out>,
    change: impl FnOnce(Tensor<Out, T>) -> Tensor<Out, T>,
) {
    // Taking the slice is a part of this write, and no read of the target.
    let viewed_at = x.untyped.array.unread_view();
    let changed = change(slice(x, indices, shape));
    x.untyped.slice_assign(indices, changed.untyped).or_panic();
    x.untyped.array.mark_as_written(viewed_at, Location::caller());
}
