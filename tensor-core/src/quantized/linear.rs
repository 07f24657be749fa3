//! The linear layer with a quantised weight.

use super::{QuantizedMatrix, WeightFormat};
use crate::{
    Dim, Float, Result, Shape, Tensor,
    autograd::deep_clone,
    nn::{Linear, Module},
    shape::Project,
};
use tenshape_macros::brief_bounds;

/// A fully connected layer whose weight is quantised, and so frozen. Gradients still reach its input and its bias.
///
/// A saved one loads into a layer of the same format, such as a new [`Linear`] that was quantised alike.
///
/// ```
/// use tenshape::{nn::{Linear, Module}, prelude::*, quantized::WeightFormat};
///
/// let new = || Linear::<dim![100], dim![10]>::default().quantize(WeightFormat::Q4_0);
/// let (layer, mut copy) = (new()?, new()?);
/// copy.load_state_dict(layer.state_dict())?;
///
/// let x = randn![100, requires_grad = true];
/// copy.forward(&x).sum().backward();
/// approx::assert_abs_diff_eq!(x.grad().unwrap(), layer.weight.dequantize().sum_dim::<0>(), epsilon = 1e-5);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[derive(Clone, Debug, Module)]
#[module(crate = crate, layer)]
pub struct QuantizedLinear<In: Dim, Out: Dim, T: Float = f32> {
    /// The weight, with one row for each output feature.
    pub weight: QuantizedMatrix<Out, In>,
    /// Added to the outputs.
    pub bias: Option<Tensor<(Out,), T>>,
}

#[brief_bounds]
impl<In: Dim, Out: Dim, T: Float> QuantizedLinear<In, Out, T> {
    /// Maps `[.., In]` to `[.., Out]`, as [`QuantizedMatrix::linear`] does.
    #[track_caller]
    pub fn forward<S: Shape + Project<In, Out, Out = R>, R: Shape>(&self, x: &Tensor<S, T>) -> Tensor<R, T> {
        self.weight.linear(x, self.bias.as_ref())
    }
}

#[brief_bounds]
impl<In: Dim, Out: Dim, T: Float> Linear<In, Out, T> {
    /// A copy of the layer, with its weight rounded by [`QuantizedMatrix::quantize`]. The bias stays as it is.
    ///
    /// ```
    /// use tenshape::{nn::Linear, prelude::*, quantized::WeightFormat};
    ///
    /// let layer = Linear::<dim![64], dim![10], bf16>::default().quantize(WeightFormat::Q4_0)?;
    /// let _: Tensor<shape![3, 10], bf16> = layer.forward(&randn![3, 64, dtype = bf16]);
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    #[doc(alias = "quantize_dynamic")]
    pub fn quantize(&self, format: WeightFormat) -> Result<QuantizedLinear<In, Out, T>> {
        Ok(QuantizedLinear { weight: QuantizedMatrix::quantize(&self.weight, format)?, bias: deep_clone(&self.bias) })
    }
}
