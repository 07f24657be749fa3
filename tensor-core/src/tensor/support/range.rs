//! The functions behind `arange!`.

use std::marker::PhantomData;

use half::{bf16, f16};

use super::create::{Factory, factory};
use crate::{
    DynTensor, Numeric, Scalar, Tensor,
    shape::{Ask, Decide, Dim, IsSize, Shape},
};

/// An argument of `arange!`. `D` is the length of the range from 0 to it, and `T` is the dtype that it implies.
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

/// The length of a range of constants. For an invalid range the length does not matter, since the runtime rejects it.
pub const fn range_length(start: usize, end: usize, step: usize) -> usize {
    if step == 0 { 0 } else { end.saturating_sub(start).div_ceil(step) }
}

/// As in PyTorch, a range has dtype `f32` if any of its arguments is a float.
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
