//! The typed shell over [`DynTensor`].
//!
//! Each method states a bound, converts its types to numbers, and calls the untyped op. Whatever the types cannot show,
//! such as whether two values of one name are equal, is checked in [`shape_check`] by non-generic code.

mod along;
mod along_with;
mod arrange;
mod assertions;
mod compare;
mod complex;
mod convert;
mod elementwise;
mod gradient;
mod habits;
mod index;
mod index_dtypes;
mod index_put;
mod macros;
mod matmul;
mod nn;
mod operand;
mod operators;
pub(crate) mod shape_check;
#[macro_use]
mod overview;
mod products;
mod ranks;
mod reduce;
mod sampling;
mod statistics;
pub mod support;
mod unique;
mod views;

use std::{fmt, marker::PhantomData};

use self::shape_check::TypedSizes;
pub(crate) use self::{
    assertions::{assert_heads, assert_windows_fit},
    reduce::Retype,
    shape_check::OrPanic,
};
use tenshape_macros::{brief_bounds, hint};

pub use self::{
    along_with::{AlongAxis, Unfold},
    arrange::GridAxes,
    index::{IndexRead, IndexWrite},
    index_dtypes::{IndexElement, MaskElement},
    index_put::IndexTensors,
    nn::{AttentionMask, ClassTarget, ConvTransposeWindow, ConvWindow, LossWeight, OutputSize, Pixel, PoolWindow},
    operand::{Accepts, CommonDType, Divisor, FloatOperand, FloatOrComplexOperand, Operand, ScalarOf, Subtrahend},
    ranks::Fractions,
};
use crate::{
    DType, Device, DynTensor, Element, Result,
    shape::{Item, Shape},
};

/// A tensor whose shape `S` and dtype `T` are in its type.
///
/// A mistake that shows in the types is a compile error. Any other mistake, such as two different values of one named
/// size, panics at the caller's line. [`DynTensor`] has the same ops, and returns `Result`s.
///
/// A tensor is a value. `clone`, views and slices share a buffer, and a write copies it first if it is shared.
///
/// ```
/// use tenshape::prelude::*;
///
/// let x = tensor![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]];
/// let y: Tensor<shape![2, 2]> = x.matmul(&x.t()) + 1.0;
/// assert_eq!(y, tensor![[15.0, 33.0], [33.0, 78.0]]);
/// ```
///
/// # Finding an op
///
/// The ops that take sizes as arguments are macros, since they must turn literals into types.
///
#[doc = overview!()]
///
/// | Suffix | Meaning |
/// |---|---|
/// | `_`, `_out` | writes in place, or into a given tensor |
/// | `_dim`, `_keepdim`, `_dims` | reduces one axis, reduces one and keeps it with size 1, or reduces several |
/// | `_dims` | also gives any other op its axis by name, as in `softmax_dims(axes![Seq])` |
/// | `_using` | takes all of PyTorch's options |
/// | `_unreduced` | returns a loss for each element |
///
/// The `where` clauses are the shape rules. You need to write them only in code that is generic over rank: see
/// [`shapes`](crate::shapes).
#[must_use = "an op leaves its tensor as it is, unless its name ends in `_`"]
#[repr(transparent)]
pub struct Tensor<S, T = f32> {
    untyped: DynTensor,
    types: PhantomData<fn() -> (S, T)>,
}

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// Wraps a tensor that is known to have this shape and dtype.
    #[inline]
    pub(crate) fn trusted(untyped: DynTensor) -> Self {
        debug_assert!(untyped.dtype() == T::DTYPE && TypedSizes::of::<S>(untyped.size()).has_its_fixed_sizes());
        Self { untyped, types: PhantomData }
    }

    /// Wraps the result of an op whose bounds guarantee its shape.
    #[inline]
    #[track_caller]
    pub(crate) fn from_op(result: Result<DynTensor>) -> Self {
        Self::trusted(result.or_panic())
    }

    /// Wraps the result of an op after checking it against `S`, which may have new names or come from an annotation.
    #[track_caller]
    pub(crate) fn verified(op: &'static str, result: Result<DynTensor>) -> Self {
        let untyped = result.or_panic();
        TypedSizes::of::<S>(untyped.size()).verify(op).or_panic();
        Self::trusted(untyped)
    }

    #[inline]
    fn typed_sizes(&self) -> TypedSizes<'_> {
        TypedSizes::of::<S>(self.size())
    }

    /// The sizes as a tuple of typed values, which can be passed to macros such as `view!`.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// dims!(Batch);
    /// let (batch, width) = zeros![Batch(2), 3].shape();
    /// assert_eq!((batch, width), (Batch(2), dim![3]));
    /// ```
    pub fn shape(&self) -> S {
        S::from_slice(self.size())
    }

    /// The sizes as numbers.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(zeros![2, 3].size(), [2, 3]);
    /// ```
    #[doc(alias = "len")]
    #[hint("for one axis, write `x.size()[0]`, or `x.shape().0` to keep its type")]
    pub fn size(&self) -> &[usize] {
        self.untyped.size()
    }

    /// The stride of each axis, in elements.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(zeros![2, 3].t().stride(), [1, 3]);
    /// ```
    #[hint("for one axis, write `x.stride()[0]`")]
    pub fn stride(&self) -> &[isize] {
        self.untyped.stride()
    }

    /// The number of axes.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(zeros![2, 3].ndim(), 2);
    /// ```
    #[doc(alias = "dim")]
    pub fn ndim(&self) -> usize {
        S::RANK
    }

    /// The number of elements.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(zeros![2, 3].numel(), 6);
    /// ```
    pub fn numel(&self) -> usize {
        self.untyped.numel()
    }

    /// The dtype `T`, as a value.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![1, 2].dtype(), DType::I64);
    /// ```
    pub fn dtype(&self) -> DType {
        T::DTYPE
    }

    /// The device that holds the elements.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(zeros![2].device(), Device::Cpu);
    /// ```
    pub fn device(&self) -> Device {
        self.untyped.device()
    }

    /// Whether the elements lie in memory in row-major order, with no gaps.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert!(!zeros![2, 3].t().is_contiguous());
    /// ```
    pub fn is_contiguous(&self) -> bool {
        self.untyped.is_contiguous()
    }

    /// The address of the first element. Use it to check whether two tensors or arrays share memory.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let x = ones![2, 3];
    /// assert_eq!(x.t().data_ptr(), x.data_ptr());
    /// ```
    pub fn data_ptr(&self) -> *const T {
        self.untyped.data_ptr().cast()
    }

    /// The value of a one-element tensor.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![1, 2].sum().item(), 3);
    /// ```
    #[track_caller]
    pub fn item(&self) -> T
    where
        S: Item,
    {
        self.untyped.item().or_panic()
    }

    /// The elements, in row-major order.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].t().to_vec(), [1, 3, 2, 4]);
    /// ```
    #[doc(alias = "tolist")]
    #[track_caller]
    pub fn to_vec(&self) -> Vec<T> {
        self.untyped.to_vec().or_panic()
    }
}

/// PyTorch's `clone`: gradients flow back to the original, except under [`no_grad`](crate::no_grad). So the clone of a
/// tensor that requires a gradient is not a leaf. For a copy that trains independently, use
/// [`deep_clone`](Tensor::deep_clone).
impl<S, T> Clone for Tensor<S, T> {
    fn clone(&self) -> Self {
        Self { untyped: self.untyped.clone(), types: PhantomData }
    }
}

impl<S, T> fmt::Display for Tensor<S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.untyped, f)
    }
}

impl<S, T> fmt::Debug for Tensor<S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.untyped, f)
    }
}
