//! Turns the arguments of macros into tensors, sizes and positions.
//!
//! An argument of the wrong type is reported here, once. The result is then left uninferred, to avoid further errors.

use std::marker::PhantomData;

use crate::{
    Element, Tensor,
    layout::{MAX_RANK, PerAxis},
    shape::{Ask, Concat, ConcatSizes, Decide, Dim, IsShape, IsSize, Kind, Shape, Sizes},
    tensor::shape_check::TypedSizes,
};

/// Dereferences any references or smart pointers to get a tensor.
pub fn tensor<S, T>(tensor: &Tensor<S, T>) -> &Tensor<S, T> {
    tensor
}

pub fn shape_of<S: Shape, T: Element>(tensor: &Tensor<S, T>) -> S {
    tensor.shape()
}

#[diagnostic::on_unimplemented(
    message = "cannot use a value of type `{Self}` as a size",
    label = "a size is a literal, a `{{ CONSTANT }}`, a `usize`, or a value of a name from `dims!` or of a `D: Dim`"
)]
pub trait SizeArgument: Sized {
    type Out: Dim;
    fn into_size(self) -> Self::Out;
}

#[diagnostic::do_not_recommend]
impl<D: Dim, Out: Dim> SizeArgument for D
where
    Ask<IsSize<D>>: Decide<Out = Out>,
{
    type Out = Out;

    fn into_size(self) -> Out {
        Out::from_usize(self.size())
    }
}

// Rust's own arithmetic takes this, so `n + 1` must too.
#[diagnostic::do_not_recommend]
impl SizeArgument for &usize {
    type Out = usize;

    fn into_size(self) -> usize {
        *self
    }
}

pub fn size<D: SizeArgument<Out = Out>, Out>(size: D) -> Out {
    size.into_size()
}

#[diagnostic::on_unimplemented(
    message = "cannot use a value of type `{Self}` as a shape",
    label = "a shape comes from `size![..]` or from a tensor's `shape()`"
)]
pub trait ShapeArgument: Sized {
    type Out: Shape;
    fn into_shape(self) -> Self::Out;
}

#[diagnostic::do_not_recommend]
impl<S: Shape, Out: Shape> ShapeArgument for S
where
    Ask<IsShape<S>>: Decide<Out = Out>,
{
    type Out = Out;

    fn into_shape(self) -> Out {
        Out::from_slice(self.to_array().as_ref())
    }
}

pub fn spread<S: ShapeArgument<Out = Out>, Out>(shape: S) -> Out {
    shape.into_shape()
}

pub fn number<D: Dim>(size: D) -> usize {
    size.size()
}

pub fn square<D: Dim>(size: D) -> (D, D) {
    (size, size)
}

pub fn concat<S: ConcatSizes<R, Out = Out>, R: Sizes, Out: Sizes>(front: S, back: R) -> Out {
    chained(front, back)
}

/// [`concat()`] for sizes with no `-1`, under the bound that generic code can state.
pub fn concat_shapes<S: Concat<R, Out = Out>, R: Sizes, Out: Sizes>(front: S, back: R) -> Out {
    chained(front, back)
}

fn chained<Out: Sizes>(front: impl Sizes, back: impl Sizes) -> Out {
    let (front, back) = (front.to_array(), back.to_array());
    let mut sizes = [0; MAX_RANK];
    sizes.iter_mut().zip(front.as_ref().iter().chain(back.as_ref())).for_each(|(slot, size)| *slot = *size);
    Out::from_slice(&sizes)
}

/// Converts `sizes` to the signed form that the runtime takes, with -1 for an inferred size.
pub(super) fn requested<To: Sizes>(sizes: &To::Array) -> PerAxis<isize> {
    let request = |(kind, size)| if kind == Kind::Inferred { -1 } else { saturate(size) };
    TypedSizes::of::<To>(sizes.as_ref()).axes().map(request).collect()
}

/// Saturating is safe: no axis is as long as `isize::MAX`, so the runtime rejects that as it would the true value.
fn saturate<N: TryInto<isize>>(number: N) -> isize {
    number.try_into().unwrap_or(isize::MAX)
}

/// A position along an axis. `D` is the size of the range from the start of the axis to that position.
#[derive(Clone, Copy)]
pub struct Position<D> {
    pub offset: isize,
    extent: PhantomData<D>,
}

#[diagnostic::on_unimplemented(
    message = "cannot use a value of type `{Self}` as a position along an axis",
    label = "expected an integer or a size"
)]
pub trait PositionArgument {
    type Extent: Dim;
    fn offset(self) -> isize;
}

#[diagnostic::do_not_recommend]
impl<D: Dim, Out: Dim> PositionArgument for D
where
    Ask<IsSize<D>>: Decide<Out = Out>,
{
    type Extent = Out;

    fn offset(self) -> isize {
        saturate(self.to_usize())
    }
}

macro_rules! integer_positions {
    ($($integer:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl PositionArgument for $integer {
            type Extent = usize;

            fn offset(self) -> isize {
                saturate(self)
            }
        }
    )*};
}

integer_positions!(i8, i16, i32, i64, isize, u8, u16, u32, u64);

pub fn position<P: PositionArgument<Extent = D>, D>(position: P) -> Position<D> {
    Position { offset: position.offset(), extent: PhantomData }
}

pub fn extent<D>(_position: Position<D>) -> D {
    super::never()
}
