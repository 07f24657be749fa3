//! The functions behind `tensor!`.

use super::create::{DTypeArgument, Factory};
use crate::{DType, DynTensor, Element, FloatOrComplex, Result, Scalar, Tensor, shape::Shape};

/// Makes a tensor from `values`, converted to the factory's dtype.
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
    // As in PyTorch, a float that is too large for the dtype becomes infinite, as it does in `to_dtype`.
    let checked = |value: Scalar| match dtype {
        _ if dtype.is_complex() => Ok(value),
        _ if dtype.is_floating_point() => value.into_real(),
        _ => value.stored_as(dtype),
    };
    let in_op = |error: crate::Error| error.in_op("tensor", []);
    crate::dtype::with_any_element!(dtype, T => {
        let mut stored = Vec::<T>::with_capacity(values.len());
        for &value in values {
            stored.push(checked(value).map_err(in_op)?.to());
        }
        DynTensor::from_vec(stored, sizes)
    })
}

/// An element of a list that mixes values of type `V` with untyped literals, which are converted to `V`.
#[derive(Clone, Copy)]
pub enum ListElement<V> {
    Typed(V),
    Literal(Scalar),
}

pub fn typed_element<V>(value: V) -> ListElement<V> {
    ListElement::Typed(value)
}

pub fn literal_element<V>(value: impl Into<Scalar>) -> ListElement<V> {
    ListElement::Literal(value.into())
}

/// A [`DTypeArgument`] with an error message that suits an element of `tensor!`.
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
pub fn listed<S: Shape, V, T: Element>(shape: S, elements: &[ListElement<V>], factory: Factory<'_, T>) -> Tensor<S, T>
where
    V: ListedElement<Out = T>,
{
    let scalar = |&element| match element {
        ListElement::Typed(value) => V::to_scalar(value),
        ListElement::Literal(value) => value,
    };
    converted(shape, &Vec::from_iter(elements.iter().map(scalar)), factory)
}

/// Like [`listed`], for a list with a float literal. It requires a float dtype, so that no fraction is lost.
#[track_caller]
pub fn listed_floats<S: Shape, V, T: FloatOrComplex>(
    shape: S,
    elements: &[ListElement<V>],
    factory: Factory<'_, T>,
) -> Tensor<S, T>
where
    V: ListedElement<Out = T>,
{
    listed(shape, elements, factory)
}
