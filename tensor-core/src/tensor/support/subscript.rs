//! The values that can stand between the brackets of `slice!`.

use std::{marker::PhantomData, ops};

use super::{never, sizes::PositionArgument};
use crate::{
    DynTensor, Element, Index, Result, Subscript, Tensor,
    layout::MAX_RANK,
    ops::Selection,
    shape::{FullRange, IndexKind, Kind, PartialRange, Shape, SinglePosition},
    tensor::{
        index_dtypes::{SubscriptClass, SubscriptElement},
        shape_check::{TypedSizes, check_broadcast},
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

/// A subscript that borrows nothing, so that it may come from the tensor that is then written.
pub enum IndexValue {
    Basic(Index),
    Advanced(DynTensor, &'static [Kind]),
}

impl IndexValue {
    #[inline]
    pub fn subscript(&self) -> Subscript<'_> {
        match self {
            Self::Basic(index) => Subscript::Basic(*index),
            Self::Advanced(tensor, _) => Subscript::Advanced(tensor),
        }
    }

    /// The shape of a tensor of integers. Any other value has no names that must broadcast.
    fn typed_sizes(&self) -> Option<TypedSizes<'_>> {
        let Self::Advanced(tensor, kinds) = self else { return None };
        (tensor.dtype() != bool::DTYPE).then(|| TypedSizes::new(kinds, tensor.size()))
    }
}

/// A subscript that was not written as a literal or a range. `K` is its `IndexKind`.
pub struct TypedIndex<K> {
    pub value: IndexValue,
    kind: PhantomData<K>,
}

#[diagnostic::on_unimplemented(
    message = "cannot index a tensor with a value of type `{Self}`",
    label = "expected an integer, a range, a tensor of `i64` or `i32`, or a mask of `bool`"
)]
pub trait IndexArgument {
    type Kind;
    fn value(&self) -> IndexValue;
}

#[diagnostic::do_not_recommend]
impl<P: PositionArgument + Copy> IndexArgument for P {
    type Kind = SinglePosition;

    fn value(&self) -> IndexValue {
        IndexValue::Basic(Index::At(self.offset()))
    }
}

macro_rules! range_indices {
    ($(
        $type:ident$(<$position:ident>)?: $kind:ty = |$range:pat_param| $start:expr, $end:expr, $inclusive:literal;
    )*) => {$(
        #[diagnostic::do_not_recommend]
        impl$(<$position: PositionArgument + Copy>)? IndexArgument for ops::$type$(<$position>)? {
            type Kind = $kind;

            fn value(&self) -> IndexValue {
                let $range = self;
                IndexValue::Basic(range($start, $end, $inclusive, 1))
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

/// An [`IndexArgument`] that is a tensor, or a reference to one.
pub trait TensorArgument: IndexArgument {}

macro_rules! tensor_indices {
    ($($type:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<S: Shape, T: SubscriptElement<Class = C>, C: SubscriptClass> IndexArgument for $type {
            type Kind = C::Kind<S>;

            fn value(&self) -> IndexValue {
                IndexValue::Advanced(self.untyped.snapshot(), S::KINDS)
            }
        }

        impl<S: Shape, T: SubscriptElement> TensorArgument for $type {}
    )*};
}

tensor_indices!(Tensor<S, T>, &Tensor<S, T>, &mut Tensor<S, T>);

pub fn typed_index<I: IndexArgument<Kind = K>, K>(index: &I) -> TypedIndex<K> {
    TypedIndex { value: index.value(), kind: PhantomData }
}

pub fn indexed<K: IndexKind, D>(_index: &TypedIndex<K>, _size: D) -> K::On<D> {
    never()
}

pub fn mask_of<K: IndexKind>(_index: &TypedIndex<K>) -> K::Mask {
    never()
}

pub fn positions_of<K: IndexKind>(_index: &TypedIndex<K>) -> K::Positions {
    never()
}

/// The checks of names that need to know which elements some `values` have picked.
pub(in crate::tensor) struct NameCheck<'a> {
    pub(in crate::tensor) op: &'static str,
    pub(in crate::tensor) values: &'a [&'a IndexValue],
    /// For a write: the type of the shape that is picked, and the shape of what is written there.
    pub(in crate::tensor) written: Option<(&'static [Kind], TypedSizes<'a>)>,
}

impl NameCheck<'_> {
    pub(in crate::tensor) fn run(&self, selection: &Selection) -> Result<()> {
        let mut shapes = Vec::from_iter(self.values.iter().filter_map(|value| value.typed_sizes()));
        // A mask's count is known only here.
        shapes.push(TypedSizes::new(&[Kind::Any; MAX_RANK][..selection.index_sizes.len()], &selection.index_sizes));
        check_broadcast(self.op, &shapes, 0)?;
        let Some((kinds, value)) = self.written else { return Ok(()) };
        let picked = TypedSizes::new(kinds, &selection.sizes);
        picked.verify(self.op).and_then(|()| check_broadcast(self.op, &[picked, value], 0))
    }
}
