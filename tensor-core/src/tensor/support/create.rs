//! The functions behind the macros that create tensors, and the options that those macros share.

use std::marker::PhantomData;

use tenshape_macros::brief_bounds;

use crate::{
    DType, Device, DynTensor, Element, Float, FloatOrComplex, Generator, Numeric, Result, Scalar, Tensor,
    error::error,
    shape::{Ask, Broadcast, Decide, Dim, Rule, Shape},
    tensor::{
        operand::{CommonDType, Operand, ScalarOf, Seal},
        shape_check::{OrPanic, check_operands},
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

/// An [`Element`] that the user wrote as a dtype. If the type is not an `Element`, `Out` is left uninferred.
#[diagnostic::on_unimplemented(
    message = "cannot make a tensor of `{Self}`",
    label = "the dtypes are f32, f64, f16, bf16, i64, i32, u8, bool, Complex<f32> and Complex<f64>: pick one with `dtype = ..`"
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
impl<T: FloatOrComplex> Differentiable for T {}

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
    pub(super) fn make<S: Shape>(self, op: &'static str, make: Maker<'_>) -> Tensor<S, T>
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

from_sizes!(empty: Element, zeros: Element, ones: Element, rand: FloatOrComplex, randn: FloatOrComplex);

#[diagnostic::on_unimplemented(
    message = "cannot use a value of type `{Self}` as a number",
    label = "expected a number; to make a tensor of an array or a `Vec`, use `Tensor::from`"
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

/// Like [`full`], but takes the dtype from `value`.
#[track_caller]
pub fn full_of<S: Shape, V: DTypeArgument<Out = T>, T: Element>(
    shape: S,
    value: V,
    factory: Factory<'_, T>,
) -> Tensor<S, T> {
    full(shape, value.into_scalar(), factory)
}

#[track_caller]
pub fn eye<N: Dim, M: Dim, T: Element>((rows, columns): (N, M), factory: Factory<'_, T>) -> Tensor<(N, M), T> {
    factory.make("eye", &|dtype, device| DynTensor::eye(rows.size(), columns.size(), dtype, device))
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

#[diagnostic::on_unimplemented(
    message = "cannot use a value of type `{Self}` as a bound of random integers",
    label = "expected an integer or a size"
)]
pub trait IntegerArgument {
    fn to_i128(self) -> i128;
}

#[diagnostic::do_not_recommend]
impl<D: Dim> IntegerArgument for D {
    fn to_i128(self) -> i128 {
        self.size() as i128
    }
}

macro_rules! integer_arguments {
    ($($integer:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl IntegerArgument for $integer {
            fn to_i128(self) -> i128 {
                self as i128
            }
        }
    )*};
}

integer_arguments!(i8, i16, i32, i64, isize, u8, u16, u32, u64);

#[track_caller]
pub fn integer<N: IntegerArgument>(bound: N) -> i64 {
    let bound = bound.to_i128();
    bound.try_into().map_err(|_| error!(Value, "randint: the bound {bound} does not fit in i64")).or_panic()
}

#[track_caller]
pub fn logspace<N: Dim, T: Numeric>(
    start: Scalar,
    end: Scalar,
    (steps,): (N,),
    base: Scalar,
    factory: Factory<'_, T>,
) -> Tensor<(N,), T> {
    factory.make("logspace", &|dtype, device| {
        DynTensor::logspace(start, end, steps.size(), base.into_real()?.to(), dtype, device)
    })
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
        DynTensor::normal_sized(mean.into_real()?.to(), std.into_real()?.to(), shape.to_array().as_ref(), dtype, device)
    })
}

/// One of a pair of dtypes is that of a tensor.
#[diagnostic::on_unimplemented(
    message = "cannot tell the shape of normal draws from two numbers",
    label = "add the sizes, as in `normal!(0.0, 1.0, [2, 3])`"
)]
pub trait HasTensor {}

#[diagnostic::do_not_recommend]
impl<T: Element, D> HasTensor for (T, D) {}

#[diagnostic::do_not_recommend]
impl<N, T: Element> HasTensor for (ScalarOf<N>, T) {}

#[track_caller]
pub fn normal<M: Operand, D: Operand, Out: Shape, T: Float>(
    mean: M,
    std: D,
    generator: Option<&mut Generator>,
) -> Tensor<Out, T>
where
    (M::DType, D::DType): HasTensor,
    M::DType: CommonDType<D::DType, Out = T>,
    M::Shape: Broadcast<D::Shape, Out = Out>,
{
    check_operands!(check_broadcast("normal", M::Shape: mean.sizes(Seal), D::Shape: std.sizes(Seal); 0));
    Tensor::from_op(drawing_from(generator, || DynTensor::normal(mean.untyped(Seal), std.untyped(Seal))))
}
