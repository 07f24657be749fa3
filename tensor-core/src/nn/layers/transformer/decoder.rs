//! One layer of a transformer's decoder.

use tenshape_macros::brief_bounds;

use super::{AttentionMasks, DROPOUT, Wiring, layer_options};
use crate::{
    Dim, Float, Tensor,
    nn::{Activation, Dropout, LayerNorm, Linear, Module, MultiheadAttention},
};

/// Self-attention, attention to an encoder's output, and then a feed-forward block of the width `Hidden`, each with a
/// residual connection and a norm.
///
/// Sequences are `[batch, length, Width]`, as with PyTorch's `batch_first=True`. As there, nothing is causal by default.
///
/// ```
/// use tenshape::{nn::{AttentionMasks, TransformerDecoderLayer}, prelude::*};
///
/// let layer = TransformerDecoderLayer::new(dim![16], dim![4], dim![64]);
/// let (tgt, memory, causal) = (randn![2, 5, 16], randn![2, 9, 16], AttentionMasks::new().is_causal(true));
/// let _: Tensor<shape![2, 5, 16]> = layer.forward_using(&tgt, &memory, causal, AttentionMasks::new());
/// ```
#[derive(Clone, Debug, Module)]
#[module(crate = crate)]
pub struct TransformerDecoderLayer<Width: Dim, Hidden: Dim, T: Float = f32> {
    /// The self-attention.
    pub self_attn: MultiheadAttention<Width, T>,
    /// The attention to the encoder's output.
    pub multihead_attn: MultiheadAttention<Width, T>,
    /// The first map of the feed-forward block.
    pub linear1: Linear<Width, Hidden, T>,
    /// The second.
    pub linear2: Linear<Hidden, Width, T>,
    /// The norm of the self-attention.
    pub norm1: LayerNorm<Width, T>,
    /// The norm of the attention to the encoder's output.
    pub norm2: LayerNorm<Width, T>,
    /// The norm of the feed-forward block.
    pub norm3: LayerNorm<Width, T>,
    #[module(flatten)]
    wiring: Wiring,
}

#[brief_bounds]
impl<Width: Dim, Hidden: Dim, T: Float> TransformerDecoderLayer<Width, Hidden, T> {
    /// A layer with PyTorch's defaults. `nhead` must divide `d_model`, as in [`MultiheadAttention::new`].
    #[track_caller]
    pub fn new<Heads: Dim>(d_model: Width, nhead: Heads, dim_feedforward: Hidden) -> Self {
        Self {
            self_attn: MultiheadAttention::new(d_model, nhead).dropout(DROPOUT),
            multihead_attn: MultiheadAttention::new(d_model, nhead).dropout(DROPOUT),
            linear1: Linear::new(d_model, dim_feedforward),
            linear2: Linear::new(dim_feedforward, d_model),
            norm1: LayerNorm::new(d_model),
            norm2: LayerNorm::new(d_model),
            norm3: LayerNorm::new(d_model),
            wiring: Wiring::new(),
        }
    }

    layer_options!(self_attn, multihead_attn; norm1, norm2, norm3);

    /// Runs the layer on `tgt` with no mask. `memory` is the encoder's output.
    #[track_caller]
    pub fn forward<B: Dim, L: Dim, S: Dim>(
        &self,
        tgt: &Tensor<(B, L, Width), T>,
        memory: &Tensor<(B, S, Width), T>,
    ) -> Tensor<(B, L, Width), T> {
        self.forward_using(tgt, memory, AttentionMasks::new(), AttentionMasks::new())
    }

    /// Like [`forward`](Self::forward), with masks on what `tgt` sees of itself, and of `memory`.
    #[track_caller]
    pub fn forward_using<B: Dim, L: Dim, S: Dim>(
        &self,
        tgt: &Tensor<(B, L, Width), T>,
        memory: &Tensor<(B, S, Width), T>,
        tgt_masks: AttentionMasks<'_, B, L, L, T>,
        memory_masks: AttentionMasks<'_, B, L, S, T>,
    ) -> Tensor<(B, L, Width), T> {
        let x = self.wiring.residual(tgt, &self.norm1, |x| tgt_masks.attend(&self.self_attn, x, x));
        let x = self.wiring.residual(&x, &self.norm2, |x| memory_masks.attend(&self.multihead_attn, x, memory));
        self.wiring.residual(&x, &self.norm3, |x| self.wiring.feed_forward(x, (&self.linear1, &self.linear2)))
    }
}
