//! One layer of a transformer's encoder.

use tenshape_macros::brief_bounds;

use super::{AttentionMasks, DROPOUT, Wiring, layer_options};
use crate::{
    Dim, Float, Tensor,
    nn::{Activation, Dropout, LayerNorm, Linear, Module, MultiheadAttention},
};

/// Self-attention and then a feed-forward block of the width `Hidden`, each with a residual connection and a norm.
///
/// Sequences are `[batch, length, Width]`, as with PyTorch's `batch_first=True`.
///
/// ```
/// use tenshape::{nn::{Activation, AttentionMasks, TransformerEncoderLayer}, prelude::*};
///
/// let layer = TransformerEncoderLayer::new(dim![16], dim![4], dim![64]).norm_first().activation(Activation::Gelu);
/// let _: Tensor<shape![2, 5, 16]> = layer.forward_using(&randn![2, 5, 16], AttentionMasks::new().is_causal(true));
/// ```
#[derive(Clone, Debug, Module)]
#[module(crate = crate)]
pub struct TransformerEncoderLayer<Width: Dim, Hidden: Dim, T: Float = f32> {
    /// The self-attention.
    pub self_attn: MultiheadAttention<Width, T>,
    /// The first map of the feed-forward block.
    pub linear1: Linear<Width, Hidden, T>,
    /// The second.
    pub linear2: Linear<Hidden, Width, T>,
    /// The norm of the self-attention.
    pub norm1: LayerNorm<Width, T>,
    /// The norm of the feed-forward block.
    pub norm2: LayerNorm<Width, T>,
    #[module(flatten)]
    wiring: Wiring,
}

#[brief_bounds]
impl<Width: Dim, Hidden: Dim, T: Float> TransformerEncoderLayer<Width, Hidden, T> {
    /// A layer with PyTorch's defaults. `nhead` must divide `d_model`, as in [`MultiheadAttention::new`].
    #[track_caller]
    pub fn new<Heads: Dim>(d_model: Width, nhead: Heads, dim_feedforward: Hidden) -> Self {
        Self {
            self_attn: MultiheadAttention::new(d_model, nhead).dropout(DROPOUT),
            linear1: Linear::new(d_model, dim_feedforward),
            linear2: Linear::new(dim_feedforward, d_model),
            norm1: LayerNorm::new(d_model),
            norm2: LayerNorm::new(d_model),
            wiring: Wiring::new(),
        }
    }

    layer_options!(self_attn; norm1, norm2);

    /// Runs the layer with no mask.
    #[track_caller]
    pub fn forward<B: Dim, L: Dim>(&self, src: &Tensor<(B, L, Width), T>) -> Tensor<(B, L, Width), T> {
        self.forward_using(src, AttentionMasks::new())
    }

    /// Like [`forward`](Self::forward), with masks.
    #[track_caller]
    pub fn forward_using<B: Dim, L: Dim>(
        &self,
        src: &Tensor<(B, L, Width), T>,
        masks: AttentionMasks<'_, B, L, L, T>,
    ) -> Tensor<(B, L, Width), T> {
        let x = self.wiring.residual(src, &self.norm1, |x| masks.attend(&self.self_attn, x, x));
        self.wiring.residual(&x, &self.norm2, |x| self.wiring.feed_forward(x, (&self.linear1, &self.linear2)))
    }
}
