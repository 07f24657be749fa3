//! What `tensor!` calls.

use super::create::{DTypeArgument, Factory};
use crate::{DType, DynTensor, Element, Float, Result, Scalar, Tensor, shape::Shape};

/// A tensor of listed numbers, converted to the factory's dtype.
#[track_caller]
pub fn converted<N: Copy + Into<Scalar>, S: Shape, T: Element>(
    shape: S,
    values: &[N],
    factory: Factory<'_, T>,
) -> Tensor<S, T> {
    let values: Vec<Scalar> = values.iter().map(|&value| value.into()).collect();
    factory.make("tensor", &|dtype, device| from_scalars(&values, shape.to_array().as_ref(), dtype)?.to(device))
}

fn from_scalars(values: &[Scalar], sizes: &[usize], dtype: DType) -> Result<DynTensor> {
    // As in PyTorch, listed floats are data, which rounds to an infinity as it does in `to_dtype`.
    let checked = |value: Scalar| if dtype.is_floating_point() { Ok(value) } else { value.stored_as(dtype) };
    crate::dtype::with_element!(dtype, T => {
        let stored = values.iter().map(|&value| Ok(checked(value)?.to::<T>())).collect::<Result<Vec<T>>>();
        DynTensor::from_vec(stored.map_err(|error| error.in_op("tensor", []))?, sizes)
    })
}

/// An element of a list in which some have the type `V`, and the literals take it.
#[derive(Clone, Copy)]
pub enum Entry<V> {
    Typed(V),
    Literal(Scalar),
}

pub fn typed_entry<V>(value: V) -> Entry<V> {
    Entry::Typed(value)
}

pub fn literal_entry<V>(value: impl Into<Scalar>) -> Entry<V> {
    Entry::Literal(value.into())
}

/// A [`DTypeArgument`], with advice for one that stands in a list.
#[diagnostic::on_unimplemented(
    message = "cannot make a tensor of `{Self}`",
    label = "for an array or a `Vec`, use `Tensor::from`; for tensors, `stack!`; for other numbers, add `dtype = ..`"
)]
pub trait ListedElement: Copy {
    type Out: Element;
    fn to_scalar(self) -> Scalar;
}

#[diagnostic::do_not_recommend]
impl<V: DTypeArgument<Out = Out>, Out: Element> ListedElement for V {
    type Out = Out;

    fn to_scalar(self) -> Scalar {
        self.into_scalar()
    }
}

#[track_caller]
pub fn listed<S: Shape, V, T: Element>(shape: S, entries: &[Entry<V>], factory: Factory<'_, T>) -> Tensor<S, T>
where
    V: ListedElement<Out = T>,
{
    let scalar = |&entry| match entry {
        Entry::Typed(value) => V::to_scalar(value),
        Entry::Literal(value) => value,
    };
    converted(shape, &Vec::from_iter(entries.iter().map(scalar)), factory)
}

/// As [`listed`], where a literal has a fraction to lose.
#[track_caller]
pub fn listed_floats<S: Shape, V, T: Float>(shape: S, entries: &[Entry<V>], factory: Factory<'_, T>) -> Tensor<S, T>
where
    V: ListedElement<Out = T>,
{
    listed(shape, entries, factory)
}
