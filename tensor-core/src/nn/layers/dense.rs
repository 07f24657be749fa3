//! The linear, embedding and dropout layers.

use tenshape_macros::brief_bounds;

use crate::{
    Dim, Element, Float, Index, Shape, Tensor,
    autograd::tensors::sealed::Single,
    catch::require,
    nn::{
        Activation, Mode, Module,
        default_init::{Init, is_skipping},
    },
    seal::Seal,
    shape::{Embed, Project},
    tensor::{IndexElement, OrPanic},
};

/// A fully connected layer, which maps the last axis from `In` features to `Out`.
///
/// ```
/// use tenshape::{nn::Linear, prelude::*};
///
/// let layer = Linear::new(dim![784], dim![10]);
/// let _: Tensor<shape![32, 10]> = layer.forward(&randn![32, 784]);
/// ```
#[derive(Clone, Debug, Module)]
#[module(crate = crate, layer)]
pub struct Linear<In: Dim, Out: Dim, T: Float = f32> {
    /// The weight, with one row for each output feature.
    pub weight: Tensor<(Out, In), T>,
    /// Added to the outputs.
    pub bias: Option<Tensor<(Out,), T>>,
}

#[brief_bounds]
impl<In: Dim, Out: Dim, T: Float> Linear<In, Out, T> {
    /// A layer whose weight and bias are uniform in `±1 / sqrt(in_features)`.
    #[track_caller]
    pub fn new(in_features: In, out_features: Out) -> Self {
        let init = Init::for_fan_in(in_features.size());
        Self { weight: init.parameter((out_features, in_features)), bias: Some(init.parameter((out_features,))) }
    }

    /// Removes the bias.
    #[must_use]
    pub fn without_bias(self) -> Self {
        Self { bias: None, ..self }
    }

    /// Maps `[.., In]` to `[.., Out]`.
    #[track_caller]
    pub fn forward<S: Shape + Project<In, Out, Out = R>, R: Shape>(&self, x: &Tensor<S, T>) -> Tensor<R, T> {
        x.linear(&self.weight, self.bias.as_ref())
    }

    /// [`forward`](Self::forward) and then `activation`, in one pass over the result.
    ///
    /// ```
    /// use tenshape::{nn::{Activation, Linear}, prelude::*};
    ///
    /// let (layer, x) = (Linear::new(dim![8], dim![32]), randn![4, 8]);
    /// let y = layer.forward_activated(&x, Activation::Gelu);
    /// approx::assert_abs_diff_eq!(y, layer.forward(&x).gelu(), epsilon = 1e-5);
    /// ```
    #[track_caller]
    pub fn forward_activated<S: Shape + Project<In, Out, Out = R>, R: Shape>(
        &self,
        x: &Tensor<S, T>,
        activation: Activation,
    ) -> Tensor<R, T> {
        x.linear_activated(&self.weight, self.bias.as_ref(), activation)
    }
}

/// A table of `Rows` vectors of `Width` elements, looked up by index.
///
/// ```
/// use tenshape::{nn::Embedding, prelude::*};
///
/// let tokens = Embedding::new(dim![1000], dim![64]);
/// let x: Tensor<shape![3, 64]> = tokens.forward(&tensor![7, 0, 999]);
/// // An output layer tied to the table is the same field, used again.
/// let _: Tensor<shape![3, 1000]> = x.linear(&tokens.weight, None);
/// ```
#[derive(Clone, Debug, Module)]
#[module(crate = crate, layer)]
pub struct Embedding<Rows: Dim, Width: Dim, T: Float = f32> {
    /// The table.
    pub weight: Tensor<(Rows, Width), T>,
    padding_idx: Option<isize>,
}

#[brief_bounds]
impl<Rows: Dim, Width: Dim, T: Float> Embedding<Rows, Width, T> {
    /// A table initialised from the standard normal distribution.
    #[track_caller]
    pub fn new(num_embeddings: Rows, embedding_dim: Width) -> Self {
        Self { weight: Init::Normal.parameter((num_embeddings, embedding_dim)), padding_idx: None }
    }

    /// Sets the row `index` to zeros, and gives it no gradient. A negative index counts from the end.
    #[must_use]
    #[track_caller]
    pub fn padding_idx(mut self, index: isize) -> Self {
        zero_padding_row("Embedding", &mut self.weight, index);
        Self { padding_idx: Some(index), ..self }
    }

    /// Maps indices `[..]` to their rows `[.., Width]`.
    #[track_caller]
    pub fn forward<S, U: Element + IndexElement, R: Shape>(&self, indices: &Tensor<S, U>) -> Tensor<R, T>
    where
        S: Shape + Embed<Width, Out = R>,
    {
        indices.embedding(&self.weight, self.padding_idx)
    }
}

/// Checks the padding index of the `layer` with this table, and sets that row to zeros.
#[track_caller]
pub(super) fn zero_padding_row<S: Shape, T: Float>(layer: &str, weight: &mut Tensor<S, T>, index: isize) {
    let rows = weight.size()[0].cast_signed();
    require!((-rows..rows).contains(&index), Index, "{layer}: the padding index {index} is outside the {rows} rows");
    if !is_skipping() {
        weight.untyped_mut(Seal).data_mut().slice_assign(&[Index::At(index)], 0).or_panic();
    }
}

/// In training, zeroes each element with probability `p` and scales the rest by `1 / (1 - p)`. In evaluation, does
/// nothing.
///
/// ```
/// use tenshape::{nn::{Dropout, Module}, prelude::*};
///
/// let mut dropout = Dropout::new(1.0);
/// assert_eq!(dropout.forward(&ones![4]), zeros![4]);
/// dropout.eval();
/// assert_eq!(dropout.forward(&ones![4]), ones![4]);
/// ```
#[derive(Clone, Debug, Module)]
#[module(crate = crate)]
pub struct Dropout {
    p: f64,
    mode: Mode,
}

#[brief_bounds]
impl Dropout {
    /// A layer that drops each element with probability `p`. Panics unless `p` is from 0 to 1.
    #[track_caller]
    pub fn new(p: f64) -> Self {
        require!((0.0..=1.0).contains(&p), Value, "Dropout: the probability {p} is not between 0 and 1");
        Self { p, mode: Mode::default() }
    }

    /// The probability of dropping an element in training.
    pub fn p(&self) -> f64 {
        self.p
    }

    /// Whether the layer is in training mode.
    pub fn is_training(&self) -> bool {
        self.mode.is_training()
    }

    /// Applies dropout to `x`, if the layer is in training mode.
    #[track_caller]
    pub fn forward<S: Shape, T: Float>(&self, x: &Tensor<S, T>) -> Tensor<S, T> {
        x.dropout(self.p, self.is_training())
    }
}
