//! Layer normalisation and RMS normalisation.

use std::fmt::Debug;

use tenshape_macros::brief_bounds;

use crate::{
    DType, Dim, Float, Shape, Tensor,
    nn::{Module, default_init::Init},
    seal::Seal,
    shape::Normalize,
};

/// The trailing sizes that a layer normalises over: one size, or a shape of up to four. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "cannot normalise over `{Self}`",
    label = "expected one size, such as `dim![768]`, or a shape of up to four, such as `size![3, 32, 32]`"
)]
pub trait NormalizedShape: Copy + Debug {
    /// The sizes as a shape.
    type Shape: Shape;
    #[doc(hidden)]
    fn shape(self, _: Seal) -> Self::Shape;
}

#[diagnostic::do_not_recommend]
impl<D: Dim> NormalizedShape for D {
    type Shape = (D,);

    fn shape(self, _: Seal) -> (D,) {
        (self,)
    }
}

macro_rules! normalized_shapes {
    ($([$($size:ident)+])*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($size: Dim),+> NormalizedShape for ($($size,)+) {
            type Shape = Self;

            fn shape(self, _: Seal) -> Self {
                self
            }
        }
    )*};
}

normalized_shapes!([A] [A B] [A B C] [A B C D]);

/// Normalises the last axis, of size `N`, to mean 0 and variance 1, and then scales and shifts it. `N` may also be a
/// shape, to normalise several trailing axes.
///
/// ```
/// use tenshape::{nn::LayerNorm, prelude::*};
///
/// assert_eq!(LayerNorm::new(dim![2]).eps(0.0).forward(&tensor![[1.0, 5.0]]), tensor![[-1.0, 1.0]]);
/// ```
#[derive(Clone, Debug, Module)]
#[module(crate = crate, layer)]
pub struct LayerNorm<N: NormalizedShape, T: Float = f32> {
    /// The scale.
    pub weight: Option<Tensor<N::Shape, T>>,
    /// The shift.
    pub bias: Option<Tensor<N::Shape, T>>,
    #[module(skip)]
    normalized_shape: N,
    eps: f64,
}

#[brief_bounds]
impl<N: NormalizedShape, T: Float> LayerNorm<N, T> {
    /// A layer with a weight of ones, a bias of zeros and an `eps` of 1e-5.
    #[track_caller]
    pub fn new(normalized_shape: N) -> Self {
        let shape = normalized_shape.shape(Seal);
        let (weight, bias) = (Init::Constant(1.0).parameter(shape), Init::Constant(0.0).parameter(shape));
        Self { weight: Some(weight), bias: Some(bias), normalized_shape, eps: 1e-5 }
    }

    /// Sets the `eps` that is added to the variance.
    #[must_use]
    pub fn eps(self, eps: f64) -> Self {
        Self { eps, ..self }
    }

    /// Removes the bias.
    #[must_use]
    pub fn without_bias(self) -> Self {
        Self { bias: None, ..self }
    }

    /// Removes the weight and the bias: PyTorch's `elementwise_affine=False`.
    #[must_use]
    pub fn without_affine(self) -> Self {
        Self { weight: None, bias: None, ..self }
    }

    /// Normalises `x`, whose shape must end in `N`.
    #[track_caller]
    pub fn forward<S: Shape + Normalize<N::Shape>>(&self, x: &Tensor<S, T>) -> Tensor<S, T> {
        x.layer_norm(self.normalized_shape.shape(Seal), self.weight.as_ref(), self.bias.as_ref(), self.eps)
    }
}

/// Divides the last axis, of size `N`, by its root mean square, and then scales it. `N` may also be a shape, to
/// normalise several trailing axes.
///
/// ```
/// use tenshape::{nn::RmsNorm, prelude::*};
///
/// assert_eq!(RmsNorm::new(dim![2]).eps(0.0).forward(&tensor![[-4.0, 4.0]]), tensor![[-1.0, 1.0]]);
/// ```
#[derive(Clone, Debug, Module)]
#[module(crate = crate, layer)]
#[doc(alias = "RMSNorm")]
pub struct RmsNorm<N: NormalizedShape, T: Float = f32> {
    /// The scale.
    pub weight: Option<Tensor<N::Shape, T>>,
    #[module(skip)]
    normalized_shape: N,
    eps: f64,
}

#[brief_bounds]
impl<N: NormalizedShape, T: Float> RmsNorm<N, T> {
    /// A layer with a weight of ones. Its `eps` is the machine epsilon of the dtype that it computes in.
    #[track_caller]
    pub fn new(normalized_shape: N) -> Self {
        let eps = if T::DTYPE == DType::F64 { f64::EPSILON } else { f32::EPSILON.into() };
        Self { weight: Some(Init::Constant(1.0).parameter(normalized_shape.shape(Seal))), normalized_shape, eps }
    }

    /// Sets the `eps` that is added to the mean square.
    #[must_use]
    pub fn eps(self, eps: f64) -> Self {
        Self { eps, ..self }
    }

    /// Removes the weight: PyTorch's `elementwise_affine=False`.
    #[must_use]
    pub fn without_affine(self) -> Self {
        Self { weight: None, ..self }
    }

    /// Normalises `x`, whose shape must end in `N`.
    #[track_caller]
    pub fn forward<S: Shape + Normalize<N::Shape>>(&self, x: &Tensor<S, T>) -> Tensor<S, T> {
        x.rms_norm(self.normalized_shape.shape(Seal), self.weight.as_ref(), self.eps)
    }
}
