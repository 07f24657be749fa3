//! Scaled dot-product attention.

use super::{check_probability, in_op_with};
use crate::{
    autograd::{Arg, Op, would_record},
    device::{Device, SoftmaxKind},
    dtype::{Class, DType},
    dyn_tensor::DynTensor,
    error::{Result, ensure},
    layout::{Sizes, broadcast_into, checked_sizes},
    ops::{Index, elementwise::table, matmul::Zeros, softmax::Softmax},
};

/// When no gradient is needed, queries are taken in blocks that have about this many scores, which fit in the cache.
const BLOCK_SCORES: usize = 1 << 19;
/// A GPU needs this many to be kept busy.
const GPU_BLOCK_SCORES: usize = 1 << 26;
/// Smaller blocks would make for slow products.
const MIN_QUERIES: usize = 96;

/// The options of attention. They start as PyTorch's defaults.
///
/// ```
/// use tenshape::{nn::AttentionOptions, prelude::*};
///
/// let (keys, values) = (zeros![2, 4].into_dyn(), tensor![[1.0], [3.0]].into_dyn());
/// let mixed = keys.scaled_dot_product_attention(&keys, &values, None, AttentionOptions::new().is_causal(true))?;
/// assert_eq!(mixed.to_vec::<f32>()?, [1.0, 2.0]);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct AttentionOptions {
    is_causal: bool,
    scale: Option<f64>,
    dropout: f64,
}

impl AttentionOptions {
    /// Every query sees every key, with no dropout.
    pub fn new() -> Self {
        Self::default()
    }

    /// Hides the keys after position `i` from query `i`, as well as those that a mask hides.
    pub fn is_causal(self, is_causal: bool) -> Self {
        Self { is_causal, ..self }
    }

    /// Multiplies the scores by this, and not by one over the square root of a key's length.
    pub fn scale(self, scale: f64) -> Self {
        Self { scale: Some(scale), ..self }
    }

    /// Drops each attention weight with this probability.
    pub fn dropout(self, dropout: f64) -> Self {
        Self { dropout, ..self }
    }
}

impl DynTensor {
    /// Mixes `value`s of `[.., keys, width]` for these queries of `[.., queries, depth]`, by the softmax of their
    /// products with the `key`s of `[.., keys, depth]`. Leading dims broadcast.
    ///
    /// The `mask` broadcasts to `[.., queries, keys]`. A `bool` one is true where a query may look, and any other is
    /// added to the scores. A key that is hidden, by `false`, -∞ or `is_causal`, has no effect on a query's result or
    /// gradient, even if it or its value is not finite. A query that sees no key gives zeros.
    ///
    /// When no gradient is needed, memory grows only linearly with the length of the sequence.
    pub fn scaled_dot_product_attention(
        &self,
        key: &Self,
        value: &Self,
        mask: Option<&Self>,
        options: AttentionOptions,
    ) -> Result<Self> {
        let operands = [Some(self), Some(key), Some(value), mask];
        in_op_with("scaled_dot_product_attention", &operands, || {
            let scores = self.score_sizes(key, value, mask)?;
            check_probability("dropout probability", options.dropout)?;
            let (batch, &[queries, keys]) = scores.split_last_chunk().expect("two dims");
            let scale = options.scale.unwrap_or_else(|| (self.size()[self.ndim() - 1].max(1) as f64).sqrt().recip());
            let (query, key, value) = (self.widened()?, key.widened()?.transpose(-2, -1)?, value.widened()?);
            let mask = mask.map(|mask| mask.expand_to(mask.sizes_ending_in([queries, keys]))).transpose()?;

            // A hidden key has the weight 0 and its score the gradient 0, which must cancel whatever they multiply.
            let hides_keys = options.is_causal || mask.is_some();
            let [in_scores, in_mix] = match hides_keys {
                true => [Zeros::SkippedInGradients, Zeros::SkippedOnLeft],
                false => [Zeros::Multiplied; 2],
            };

            let attend = |first: usize, count: usize| {
                let seen = if options.is_causal { keys.min(first + count) } else { keys };
                let query = (query.span(-2, first, count)? * scale)?;
                let mut scores = query.matmul_with(&key.span(-1, 0, seen)?, in_scores)?;
                if let Some(mask) = &mask {
                    scores =
                        scores.add_mask(&mask.span(-2, first, count)?.span(-1, 0, seen)?.additive(query.dtype())?)?;
                }
                if options.is_causal && first + 1 < seen {
                    // Every query of the block sees the keys before the block's first.
                    let hidden = Self::full(&[count, seen - first], f64::NEG_INFINITY, query.dtype(), query.device())?;
                    if first == 0 {
                        scores = scores.add_mask(&hidden.triu(1)?)?;
                    } else {
                        let latest =
                            [Index::Ellipsis, Index::Range { start: Some(first as isize), end: None, step: 1 }];
                        let masked = scores.slice(&latest)?.add_mask(&hidden.triu(1)?)?;
                        scores.slice_assign(&latest, masked)?;
                    }
                }
                let weights =
                    Softmax { kind: SoftmaxKind::Masked, dim: -1 }.apply([&scores])?.dropout(options.dropout, true)?;
                weights.matmul_with(&value.span(-2, 0, seen)?, in_mix)
            };
            let most_scores = if self.device() == Device::Cpu { BLOCK_SCORES } else { GPU_BLOCK_SCORES };
            let block = (most_scores / (batch.iter().product::<usize>() * keys).max(1)).max(MIN_QUERIES);
            let is_recorded = would_record(operands.into_iter().flatten());
            let out = if is_recorded || queries <= block {
                attend(0, queries)?
            } else {
                let blocks = (0..queries).step_by(block).map(|first| attend(first, block.min(queries - first)));
                Self::cat(&blocks.collect::<Result<Vec<_>>>()?, -2)?
            };
            Ok(out.into_dtype(self.dtype())?.with_grad_fn("ScaledDotProductAttentionBackward0"))
        })
    }

    /// Checks the operands of attention, and gives `[.., queries, keys]`.
    fn score_sizes(&self, key: &Self, value: &Self, mask: Option<&Self>) -> Result<Sizes> {
        Class::Float.check(self.dtype())?;
        let (mut sizes, mut matrices) = (Sizes::new(), [[0; 2]; 3]);
        for (x, matrix) in [self, key, value].into_iter().zip(&mut matrices) {
            self.check_compatible(x)?;
            ensure!(x.ndim() >= 2, Shape, "the query, the key and the value each need at least 2 dims");
            let (batch, last) = x.size().split_last_chunk().expect("two dims");
            ensure!(broadcast_into(&mut sizes, batch).is_ok(), Shape, "the leading dims do not broadcast");
            *matrix = *last;
        }
        let [[queries, depth], [keys, key_depth], [values, _]] = matrices;
        ensure!(depth == key_depth, Shape, "a query has {depth} elements, but a key has {key_depth}");
        ensure!(keys == values, Shape, "there are {keys} keys, but {values} values");
        sizes.extend([queries, keys]);
        if let Some(mask) = mask {
            let (dtype, is_bool) = (mask.dtype(), mask.dtype() == DType::Bool);
            // As floats, the 1s and 0s would be added to the scores and hide nothing.
            ensure!(is_bool || dtype.is_floating_point(), DType, "a mask cannot be {dtype}; make bools with `ne(0)`");
            if is_bool {
                self.check_same_device(mask)?
            } else {
                self.check_compatible(mask)?
            }
            let fits = mask.array.layout().stretches_to(&sizes);
            ensure!(fits, Shape, "the mask does not broadcast to the scores' shape {:?}", sizes.as_slice());
        }
        checked_sizes(&sizes)
    }

    /// This tensor's sizes, with the last two replaced.
    fn sizes_ending_in(&self, last: [usize; 2]) -> Sizes {
        self.size()[..self.ndim().saturating_sub(2)].iter().copied().chain(last).collect()
    }

    /// As `narrow`, for a negative `dim`. The whole dim costs no step in the backward pass.
    fn span(&self, dim: isize, start: usize, length: usize) -> Result<Self> {
        let is_whole = length == self.size()[self.ndim().wrapping_add_signed(dim)];
        if is_whole { Ok(self.alias()) } else { self.narrow(dim, start as isize, length) }
    }

    fn add_mask(mut self, mask: &Self) -> Result<Self> {
        table::AddMask.apply(&mut [Arg::Donated(&mut self), Arg::Borrowed(mask)])
    }

    /// What this mask adds to scores of `dtype`.
    fn additive(&self, dtype: DType) -> Result<Self> {
        match self.dtype() {
            DType::Bool => self.where_cond(Self::zeros(&[], dtype, self.device())?, f64::NEG_INFINITY),
            _ => self.to_dtype(dtype),
        }
    }
}
