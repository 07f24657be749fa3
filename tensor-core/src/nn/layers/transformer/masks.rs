//! The masks of one attention block in a transformer layer.

use std::fmt;

use tenshape_macros::brief_bounds;

use super::Sequences;
use crate::{Dim, Float, Tensor, nn::MultiheadAttention, seal::Seal, tensor::AttentionMask};

/// What `L` queries may not see of `S` keys, in a batch of `B`. Every mask that is given applies.
///
/// They mean what they do in [`MultiheadAttention::forward_using`]: in a bool mask, true *hides* a key.
///
/// ```
/// use tenshape::{nn::{AttentionMasks, TransformerEncoderLayer}, prelude::*};
///
/// let layer = TransformerEncoderLayer::new(dim![8], dim![2], dim![32]).dropout(0.0);
/// let (x, is_padding) = (randn![1, 3, 8], tensor![[false, false, true]]);
/// let padded = layer.forward_using(&x, AttentionMasks::new().key_padding_mask(&is_padding));
/// assert!(slice!(padded[.., ..2]).allclose(&layer.forward(&slice!(x[.., ..2])), 0.0, 1e-5));
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct AttentionMasks<'a, B: Dim, L: Dim, S: Dim, T: Float = f32> {
    attn_mask: Option<&'a dyn AttentionMask<(B, usize, L, S), T>>,
    key_padding_mask: Option<&'a Tensor<(B, S), bool>>,
    is_causal: bool,
}

#[brief_bounds]
impl<'a, B: Dim, L: Dim, S: Dim, T: Float> AttentionMasks<'a, B, L, S, T> {
    /// Every query sees every key.
    pub fn new() -> Self {
        Self { attn_mask: None, key_padding_mask: None, is_causal: false }
    }

    /// A mask that broadcasts to `[batch, heads, queries, keys]`. A float one is added to the scores. It is PyTorch's
    /// `src_mask`, `tgt_mask` or `memory_mask`.
    pub fn attn_mask(self, mask: &'a dyn AttentionMask<(B, usize, L, S), T>) -> Self {
        Self { attn_mask: Some(mask), ..self }
    }

    /// True for the keys that are padding.
    pub fn key_padding_mask(self, mask: &'a Tensor<(B, S), bool>) -> Self {
        Self { key_padding_mask: Some(mask), ..self }
    }

    /// Hides the keys that come after each query. Unlike in PyTorch, this needs no `attn_mask` beside it.
    pub fn is_causal(self, is_causal: bool) -> Self {
        Self { is_causal, ..self }
    }

    #[track_caller]
    pub(super) fn attend<Width: Dim>(
        self,
        attention: &MultiheadAttention<Width, T>,
        x: &Sequences<B, L, Width, T>,
        memory: &Sequences<B, S, Width, T>,
    ) -> Sequences<B, L, Width, T> {
        attention.forward_using(x, memory, memory, self.key_padding_mask, self.attn_mask, self.is_causal)
    }
}

impl<B: Dim, L: Dim, S: Dim, T: Float> Default for AttentionMasks<'_, B, L, S, T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<B: Dim, L: Dim, S: Dim, T: Float> fmt::Debug for AttentionMasks<'_, B, L, S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AttentionMasks")
            .field("attn_mask", &self.attn_mask.map(|mask| mask.untyped(Seal).0))
            .field("key_padding_mask", &self.key_padding_mask)
            .field("is_causal", &self.is_causal)
            .finish()
    }
}
