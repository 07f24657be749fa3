//! Constructors and conversions of typed tensors.

use tenshape_macros::hint;

use super::{
    Tensor,
    assertions::{assert_converts, assert_same_sizes},
    shape_check::TypedSizes,
};
use crate::{
    DType, Device, DynTensor, Element, Error, Result, Scalar,
    error::error,
    shape::{Fixed, Shape},
};

impl DynTensor {
    /// Converts to a `Tensor<S, T>` that shares the buffer. It is an error if the shape or the dtype does not match.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let untyped = ones![2, 3].into_dyn();
    /// assert_eq!(untyped.typed::<shape![usize, 3], f32>()?, ones![2, 3]);
    /// assert!(untyped.typed::<shape![3, 2], f32>().is_err());
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    #[track_caller]
    pub fn typed<S: Shape, T: Element>(&self) -> Result<Tensor<S, T>> {
        Tensor::checked("typed", self.alias().into_view())
    }
}

impl<T: Element> Tensor<(), T> {
    /// A tensor with no axes.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(Tensor::scalar(1.5_f32).item(), 1.5);
    /// ```
    pub fn scalar(value: T) -> Self {
        Self::trusted(DynTensor::scalar(value))
    }
}

impl<S: Shape, T: Element> Tensor<S, T> {
    /// Wraps `untyped`, after checking its shape and dtype.
    pub(crate) fn checked(op: &'static str, untyped: DynTensor) -> Result<Self> {
        Self::check_describes(op, untyped.size(), untyped.dtype())?;
        Ok(Self::trusted(untyped))
    }

    /// Checks that `sizes` and `dtype` match this type.
    pub(crate) fn check_describes(op: &'static str, sizes: &[usize], dtype: DType) -> Result<()> {
        if dtype != T::DTYPE {
            return Err(error!(DType, "expected dtype {}, found {dtype}", T::DTYPE).in_op(op, []));
        }
        TypedSizes::of::<S>(sizes).verify(op)
    }

    /// Makes a tensor from `elements`, in row-major order. It is an error if their number does not match `shape`.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(Tensor::from_vec(vec![1_i64, 2, 3, 4], size![2, 2])?, tensor![[1, 2], [3, 4]]);
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    pub fn from_vec(elements: Vec<T>, shape: S) -> Result<Self> {
        Self::checked("from_vec", DynTensor::from_vec(elements, shape.to_array().as_ref())?)
    }

    /// Like [`from_vec`](Self::from_vec), but copies the elements from a slice.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert!(Tensor::from_slice(&[1.0_f32, 2.0, 3.0], size![2, 2]).is_err());
    /// ```
    pub fn from_slice(elements: &[T], shape: S) -> Result<Self> {
        Self::checked("from_slice", DynTensor::from_slice(elements, shape.to_array().as_ref())?)
    }

    /// Changes the shape's type to `R`, for example to turn a `usize` into a named or fixed size, or the reverse. It is
    /// an error if the actual sizes do not match `R`.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// dims!(Seq);
    /// let longer = cat!([zeros![Seq(2), 8], zeros![Seq(1), 8]], dim = 0);
    /// assert_eq!(longer.with_shape::<shape![Seq, 8]>()?.shape().0, Seq(3));
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    #[track_caller]
    pub fn with_shape<R: Shape>(&self) -> Result<Tensor<R, T>> {
        Tensor::checked("with_shape", self.untyped.alias().into_view())
    }

    /// [`with_shape`](Self::with_shape) for sizes that you know to be equal, such as `A + B` and `B + A` in generic code.
    ///
    /// If fixed sizes differ, the program does not build. If any others do, this panics.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// fn swapped<A: Dim, B: Dim>(a: &Tensor<shape![A]>, b: &Tensor<shape![B]>) -> Tensor<shape![A + B]> {
    ///     cat!([b, a]).expect_shape()
    /// }
    ///
    /// assert_eq!(swapped(&tensor![1.0], &tensor![2.0, 3.0]), tensor![2.0, 3.0, 1.0]);
    /// ```
    #[track_caller]
    pub fn expect_shape<R: Shape>(&self) -> Tensor<R, T> {
        const { assert_same_sizes(S::KINDS, R::KINDS) };
        Tensor::verified("expect_shape", Ok(self.untyped.alias().into_view()))
    }

    /// Converts to the untyped tensor.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert!(ones![2, 3].into_dyn().view(&[4, -1]).is_err());
    /// ```
    pub fn into_dyn(self) -> DynTensor {
        self.untyped
    }

    /// Borrows the untyped tensor.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(ones![2, 3].as_dyn().size(), [2, 3]);
    /// ```
    pub fn as_dyn(&self) -> &DynTensor {
        &self.untyped
    }

    /// Returns this tensor on `device`. Panics if the device is not available.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(ones![2].to(Device::Cpu).device(), Device::Cpu);
    /// ```
    #[doc(alias("cpu", "cuda"))]
    #[hint("write `x.to(Device::Cuda(0))` or `x.to(\"cuda\".parse()?)`; for a dtype, `x.to_dtype::<f16>()`")]
    #[track_caller]
    pub fn to(&self, device: Device) -> Self {
        Self::from_op(self.untyped.to(device))
    }

    /// Converts the elements to the dtype `U`. A float is converted to an integer by rounding towards zero.
    ///
    /// Complex numbers convert only to each other and to `bool`. With any other `U` the program does not build, since
    /// the imaginary parts would be lost.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![1.9, -1.9].to_dtype::<i64>(), tensor![1, -1]);
    /// ```
    #[doc(alias("float", "double", "long", "half"))]
    #[hint("the dtype is a type parameter: write `x.to_dtype::<f32>()`")]
    #[track_caller]
    pub fn to_dtype<U: Element>(&self) -> Tensor<S, U> {
        const { assert_converts(T::DTYPE, U::DTYPE) };
        Tensor::from_op(self.untyped.to_dtype(U::DTYPE))
    }

    /// Returns this tensor with its elements in row-major order in memory, copying them only if needed.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert!(zeros![2, 3].t().contiguous().is_contiguous());
    /// ```
    #[track_caller]
    pub fn contiguous(&self) -> Self {
        Self::from_op(self.untyped.contiguous())
    }

    /// A tensor filled with `value`, with this one's dtype and device.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![1, 2].new_full(size![3], 7), tensor![7, 7, 7]);
    /// ```
    #[track_caller]
    pub fn new_full<R: Shape>(&self, shape: R, value: impl Into<Scalar>) -> Tensor<R, T> {
        Tensor::verified("new_full", self.untyped.new_full(shape.to_array().as_ref(), value.into()))
    }

    /// A tensor of zeros, with this one's dtype and device.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![1, 2].new_zeros(size![3]), tensor![0, 0, 0]);
    /// ```
    #[track_caller]
    pub fn new_zeros<R: Shape>(&self, shape: R) -> Tensor<R, T> {
        Tensor::verified("new_zeros", self.untyped.new_zeros(shape.to_array().as_ref()))
    }

    /// A tensor of ones, with this one's dtype and device.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![1, 2].new_ones(size![3]), tensor![1, 1, 1]);
    /// ```
    #[track_caller]
    pub fn new_ones<R: Shape>(&self, shape: R) -> Tensor<R, T> {
        Tensor::verified("new_ones", self.untyped.new_ones(shape.to_array().as_ref()))
    }

    /// A tensor to be overwritten, with this one's dtype and device. Its values are unspecified.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![1, 2].new_empty(size![3]).size(), [3]);
    /// ```
    #[track_caller]
    pub fn new_empty<R: Shape>(&self, shape: R) -> Tensor<R, T> {
        Tensor::verified("new_empty", self.untyped.new_empty(shape.to_array().as_ref()))
    }
}

impl<S, T> From<Tensor<S, T>> for DynTensor {
    fn from(tensor: Tensor<S, T>) -> Self {
        tensor.untyped
    }
}

/// The same as [`DynTensor::typed`].
impl<S: Shape, T: Element> TryFrom<DynTensor> for Tensor<S, T> {
    type Error = Error;

    fn try_from(untyped: DynTensor) -> Result<Self> {
        Self::checked("typed", untyped)
    }
}

/// ```
/// # use tenshape::prelude::*;
/// let labels: Tensor<shape![usize], i64> = (0..4).map(|row| row % 2).collect();
/// assert_eq!(labels, tensor![0, 1, 0, 1]);
/// ```
impl<T: Element> FromIterator<T> for Tensor<(usize,), T> {
    #[track_caller]
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        Self::from(Vec::from_iter(elements))
    }
}

impl<T: Element> From<Vec<T>> for Tensor<(usize,), T> {
    #[track_caller]
    fn from(elements: Vec<T>) -> Self {
        let length = elements.len();
        Self::from_op(DynTensor::from_vec(elements, &[length]))
    }
}

/// Implements `From` for nested arrays of each depth.
macro_rules! from_arrays {
    ($inner:ty, [$($size:ident)*], [$($flatten:tt)*];) => {};
    ($inner:ty, [$($size:ident)*], [$($flatten:tt)*]; $outer:ident $($rest:ident)*) => {
        impl<T: Element, const $outer: usize, $(const $size: usize),*> From<[$inner; $outer]>
            for Tensor<(Fixed<$outer>, $(Fixed<$size>),*), T>
        where
            (Fixed<$outer>, $(Fixed<$size>),*): Shape,
        {
            #[track_caller]
            fn from(elements: [$inner; $outer]) -> Self {
                Self::from_op(DynTensor::from_slice(elements.as_slice()$($flatten)*, &[$outer, $($size),*]))
            }
        }
        from_arrays!([$inner; $outer], [$outer $($size)*], [$($flatten)* .as_flattened()]; $($rest)*);
    };
}

from_arrays!(T, [], []; H G F E D C B A);
