//! The functions behind `slice!`.

use std::{marker::PhantomData, ops, panic::Location};

use super::sizes::PositionArgument;
use crate::{
    Element, Index, Tensor,
    shape::{AllAssignTo, Shape, Sizes},
    tensor::{
        assertions::assert_possible,
        operand::{Accepts, Operand, Seal},
        shape_check::{OrPanic, check_operands},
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

/// An index that was not written as a literal or a range. `K` is its [`IndexKind`].
#[derive(Clone, Copy)]
pub struct TypedIndex<K> {
    pub index: Index,
    kind: PhantomData<K>,
}

pub trait IndexKind {
    /// What the index leaves of an axis of size `D`, as a shape.
    type On<D>;
}

pub struct SinglePosition;
pub struct FullRange;
pub struct PartialRange;

impl IndexKind for SinglePosition {
    type On<D> = ();
}

impl IndexKind for FullRange {
    type On<D> = (D,);
}

impl IndexKind for PartialRange {
    type On<D> = (usize,);
}

#[diagnostic::on_unimplemented(
    message = "cannot index a tensor with a value of type `{Self}`",
    label = "expected an integer or a range; for a tensor of indices, use `index_select` or `gather`",
    note = "for a mask of rows, give `index_select` its `nonzero` positions; for one of elements, use `masked_select`"
)]
pub trait IndexArgument {
    type Kind;
    fn index(self) -> Index;
}

#[diagnostic::do_not_recommend]
impl<P: PositionArgument> IndexArgument for P {
    type Kind = SinglePosition;

    fn index(self) -> Index {
        Index::At(self.offset())
    }
}

macro_rules! range_indices {
    ($(
        $type:ident$(<$position:ident>)?: $kind:ty = |$range:pat_param| $start:expr, $end:expr, $inclusive:literal;
    )*) => {$(
        #[diagnostic::do_not_recommend]
        impl$(<$position: PositionArgument + Copy>)? IndexArgument for ops::$type$(<$position>)? {
            type Kind = $kind;

            fn index(self) -> Index {
                let $range = self;
                range($start, $end, $inclusive, 1)
            }
        }
    )*};
}

range_indices! {
    RangeFull: FullRange = |_| None, None, false;
    Range<P>: PartialRange = |bounds| Some(bounds.start.offset()), Some(bounds.end.offset()), false;
    RangeFrom<P>: PartialRange = |bounds| Some(bounds.start.offset()), None, false;
    RangeTo<P>: PartialRange = |bounds| None, Some(bounds.end.offset()), false;
    RangeInclusive<P>: PartialRange = |bounds| Some(bounds.start().offset()), Some(bounds.end().offset()), true;
    RangeToInclusive<P>: PartialRange = |bounds| None, Some(bounds.end.offset()), true;
}

pub fn typed_index<I: IndexArgument<Kind = K>, K>(index: I) -> TypedIndex<K> {
    TypedIndex { index: index.index(), kind: PhantomData }
}

pub fn indexed<K: IndexKind, D>(_index: TypedIndex<K>, _size: D) -> K::On<D> {
    super::never()
}

#[track_caller]
pub fn slice<S: Shape, T: Element, Out: Shape>(
    x: &Tensor<S, T>,
    indices: &[Index],
    _: PhantomData<Out>,
) -> Tensor<Out, T> {
    const { assert_possible(Out::KINDS) };
    Tensor::verified("slice", x.untyped.slice(indices))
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
    // Taking the slice is part of this write, so it must not count as a read of the target.
    let viewed_at = x.untyped.array.unread_view();
    let changed = change(slice(x, indices, shape));
    x.untyped.slice_assign(indices, changed.untyped).or_panic();
    x.untyped.array.mark_as_written(viewed_at, Location::caller());
}
