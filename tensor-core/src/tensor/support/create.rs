//! What the macros that make tensors call.

use std::marker::PhantomData;

use half::{bf16, f16};
use tenshape_macros::brief_bounds;

use crate::{
    DType, Device, DynTensor, Element, Float, Generator, Numeric, Result, Scalar, Tensor,
    shape::{Ask, Broadcast, Decide, Dim, IsSize, Rule, Shape},
    tensor::{
        claim::check_operands,
        operand::{CommonDType, Operand, Seal},
    },
};

/// The options of a new tensor of `T`.
pub struct Factory<'g, T> {
    options: Options<'g>,
    dtype: PhantomData<T>,
}

struct Options<'g> {
    device: Device,
    requires_grad: bool,
    generator: Option<&'g mut Generator>,
}

type Maker<'a> = &'a dyn Fn(DType, Device) -> Result<DynTensor>;

impl Options<'_> {
    fn make(self, dtype: DType, make: Maker<'_>) -> Result<DynTensor> {
        let mut tensor = drawing_from(self.generator, || make(dtype, self.device))?;
        if self.requires_grad {
            tensor.requires_grad_(true)?;
        }
        Ok(tensor)
    }
}

fn drawing_from<V>(generator: Option<&mut Generator>, draw: impl FnOnce() -> V) -> V {
    match generator {
        Some(generator) => generator.scope(draw),
        None => draw(),
    }
}

pub fn factory<T>() -> Factory<'static, T> {
    Factory { options: Options { device: Device::Cpu, requires_grad: false, generator: None }, dtype: PhantomData }
}

pub fn factory_like<S: Shape, T: Element>(tensor: &Tensor<S, T>) -> Factory<'static, T> {
    factory().device(tensor.device())
}

/// An [`Element`], for a dtype that the user wrote. One that is none leaves `Out` uninferred.
#[diagnostic::on_unimplemented(
    message = "cannot make a tensor of `{Self}`",
    label = "the dtypes are f32, f64, f16, bf16, i64, i32, u8 and bool: pick one with `dtype = ..`"
)]
pub trait DTypeArgument: Copy {
    type Out: Element;
    fn into_scalar(self) -> Scalar;
}

#[diagnostic::do_not_recommend]
impl<T: Element, Out: Element> DTypeArgument for T
where
    Ask<IsElement<T>>: Decide<Out = Out>,
{
    type Out = Out;

    fn into_scalar(self) -> Scalar {
        self.into()
    }
}

pub struct IsElement<T>(T);

impl<T: Element> Rule for IsElement<T> {
    type Out = T;
}

pub fn with_dtype<U: DTypeArgument<Out = Out>, Out, T>(_: PhantomData<U>, factory: Factory<'_, T>) -> Factory<'_, Out> {
    Factory { options: factory.options, dtype: PhantomData }
}

#[diagnostic::on_unimplemented(
    message = "cannot track the gradient of a tensor of `{Self}`",
    label = "only floats have gradients: write the numbers as `1.0`, or add `dtype = f32`"
)]
pub trait Differentiable {}

#[diagnostic::do_not_recommend]
impl<T: Float> Differentiable for T {}

#[brief_bounds]
impl<T> Factory<'_, T> {
    pub fn device(mut self, device: Device) -> Self {
        self.options.device = device;
        self
    }

    pub fn requires_grad(mut self, requires_grad: bool) -> Self
    where
        T: Differentiable,
    {
        self.options.requires_grad = requires_grad;
        self
    }

    pub fn generator(self, generator: &mut Generator) -> Factory<'_, T> {
        let Options { device, requires_grad, .. } = self.options;
        Factory { options: Options { device, requires_grad, generator: Some(generator) }, dtype: PhantomData }
    }

    #[track_caller]
    fn make<S: Shape>(self, op: &'static str, make: Maker<'_>) -> Tensor<S, T>
    where
        T: Element,
    {
        Tensor::verified(op, self.options.make(T::DTYPE, make))
    }
}

macro_rules! from_sizes {
    ($($name:ident: $class:ident),*) => {$(
        #[brief_bounds]
        #[track_caller]
        pub fn $name<S: Shape, T: $class>(shape: S, factory: Factory<'_, T>) -> Tensor<S, T> {
            factory.make(stringify!($name), &|dtype, device| DynTensor::$name(shape.to_array().as_ref(), dtype, device))
        }
    )*};
}

from_sizes!(empty: Element, zeros: Element, ones: Element, rand: Float, randn: Float);

#[diagnostic::on_unimplemented(
    message = "cannot use a value of type `{Self}` as a number",
    label = "expected a number"
)]
pub trait NumberArgument: Into<Scalar> {}

#[diagnostic::do_not_recommend]
impl<N: Into<Scalar>> NumberArgument for N {}

pub fn scalar<N: NumberArgument>(value: N) -> Scalar {
    value.into()
}

#[track_caller]
pub fn full<S: Shape, T: Element>(shape: S, value: Scalar, factory: Factory<'_, T>) -> Tensor<S, T> {
    factory.make("full", &|dtype, device| DynTensor::full(shape.to_array().as_ref(), value, dtype, device))
}

/// As [`full`], with the dtype of the value.
#[track_caller]
pub fn full_of<S: Shape, V: DTypeArgument<Out = T>, T: Element>(
    shape: S,
    value: V,
    factory: Factory<'_, T>,
) -> Tensor<S, T> {
    full(shape, value.into_scalar(), factory)
}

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
    crate::dtype::with_element!(dtype, T => {
        let stored = values.iter().map(|value| Ok(value.stored_as(dtype)?.to::<T>())).collect::<Result<Vec<T>>>();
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

#[track_caller]
pub fn listed<S: Shape, V, T: Element>(shape: S, entries: &[Entry<V>], factory: Factory<'_, T>) -> Tensor<S, T>
where
    V: DTypeArgument<Out = T>,
{
    let scalar = |&entry| match entry {
        Entry::Typed(value) => V::into_scalar(value),
        Entry::Literal(value) => value,
    };
    converted(shape, &Vec::from_iter(entries.iter().map(scalar)), factory)
}

/// As [`listed`], where a literal has a fraction to lose.
#[track_caller]
pub fn listed_floats<S: Shape, V, T: Float>(shape: S, entries: &[Entry<V>], factory: Factory<'_, T>) -> Tensor<S, T>
where
    V: DTypeArgument<Out = T>,
{
    listed(shape, entries, factory)
}

#[track_caller]
pub fn eye<N: Dim, M: Dim, T: Element>((rows, columns): (N, M), factory: Factory<'_, T>) -> Tensor<(N, M), T> {
    factory.make("eye", &|dtype, device| DynTensor::eye(rows.size(), columns.size(), dtype, device))
}

/// An argument of `arange!`. `D` is the length of the range from 0 up to it, and `T` the dtype that it calls for.
#[derive(Clone, Copy)]
pub struct Bound<D, T> {
    pub value: Scalar,
    types: PhantomData<(D, T)>,
}

#[diagnostic::on_unimplemented(
    message = "cannot make a range with a value of type `{Self}`",
    label = "expected a number or a size"
)]
pub trait BoundArgument {
    type Length: Dim;
    type DType;
    fn value(self) -> Scalar;
}

#[diagnostic::do_not_recommend]
impl<D: Dim, Out: Dim> BoundArgument for D
where
    Ask<IsSize<D>>: Decide<Out = Out>,
{
    type Length = Out;
    type DType = i64;

    fn value(self) -> Scalar {
        self.size().into()
    }
}

macro_rules! number_bounds {
    ($dtype:ty: $($number:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl BoundArgument for $number {
            type Length = usize;
            type DType = $dtype;

            fn value(self) -> Scalar {
                self.into()
            }
        }
    )*};
}

number_bounds!(i64: i8, i16, i32, i64, isize, u8, u16, u32, u64);
number_bounds!(f32: f32, f64, f16, bf16);

pub fn bound<B: BoundArgument<Length = D, DType = T>, D, T>(bound: B) -> Bound<D, T> {
    Bound { value: bound.value(), types: PhantomData }
}

pub fn length_of<D, T>(_end: Bound<D, T>) -> D {
    super::never()
}

/// The length of a range of constants. One that the runtime refuses gets any length.
pub const fn range_length(start: usize, end: usize, step: usize) -> usize {
    if step == 0 { 0 } else { end.saturating_sub(start).div_ceil(step) }
}

/// As in PyTorch, a range is of `f32` if any of its arguments is a float.
pub trait RangeDType {
    type With<Other>;
}

impl RangeDType for i64 {
    type With<Other> = Other;
}

impl RangeDType for f32 {
    type With<Other> = f32;
}

pub fn factory_for_range<D, E, F, A: RangeDType, B: RangeDType, C>(
    _start: Bound<D, A>,
    _end: Bound<E, B>,
    _step: Bound<F, C>,
) -> Factory<'static, A::With<B::With<C>>> {
    factory()
}

#[track_caller]
pub fn arange<S: Shape, T: Numeric>(range: [Scalar; 3], _: PhantomData<S>, factory: Factory<'_, T>) -> Tensor<S, T> {
    let [start, end, step] = range;
    factory.make("arange", &|dtype, device| DynTensor::arange(start, end, step, dtype, device))
}

#[track_caller]
pub fn linspace<N: Dim, T: Numeric>(
    start: Scalar,
    end: Scalar,
    (steps,): (N,),
    factory: Factory<'_, T>,
) -> Tensor<(N,), T> {
    factory.make("linspace", &|dtype, device| DynTensor::linspace(start, end, steps.size(), dtype, device))
}

#[track_caller]
pub fn randint<S: Shape, T: Element>(shape: S, low: i64, high: i64, factory: Factory<'_, T>) -> Tensor<S, T> {
    factory.make("randint", &|dtype, device| DynTensor::randint(low, high, shape.to_array().as_ref(), dtype, device))
}

#[track_caller]
pub fn randperm<N: Dim, T: Numeric>((length,): (N,), factory: Factory<'_, T>) -> Tensor<(N,), T> {
    factory.make("randperm", &|dtype, device| DynTensor::randperm(length.size(), dtype, device))
}

#[track_caller]
pub fn normal_sized<S: Shape, T: Float>(mean: Scalar, std: Scalar, shape: S, factory: Factory<'_, T>) -> Tensor<S, T> {
    factory.make("normal", &|dtype, device| {
        DynTensor::normal_sized(mean.to(), std.to(), shape.to_array().as_ref(), dtype, device)
    })
}

#[track_caller]
pub fn normal<M: Operand, D: Operand, Out: Shape, T: Float>(
    mean: M,
    std: D,
    generator: Option<&mut Generator>,
) -> Tensor<Out, T>
where
    M::DType: CommonDType<D::DType, Out = T>,
    M::Shape: Broadcast<D::Shape, Out = Out>,
{
    check_operands!(check_broadcast("normal", M::Shape: mean.sizes(Seal), D::Shape: std.sizes(Seal); 0));
    Tensor::from_op(drawing_from(generator, || DynTensor::normal(mean.untyped(Seal), std.untyped(Seal))))
}
