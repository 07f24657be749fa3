//! The untyped part of multi-head attention's forward pass.

use crate::{
    DType, DynTensor, Result,
    error::{bail, ensure},
    nn::AttentionOptions,
};
use tenshape_macros::on_demand;

/// The untyped arguments of one forward pass, up to the output projection.
pub(super) struct AttentionCall<'a> {
    /// The queries, the keys and the values.
    pub(super) inputs: [&'a DynTensor; 3],
    pub(super) weight: &'a DynTensor,
    /// If these are given, `weight` is not used.
    pub(super) separate_weights: [Option<&'a DynTensor>; 3],
    pub(super) bias: Option<&'a DynTensor>,
    pub(super) heads: isize,
    pub(super) key_padding_mask: Option<&'a DynTensor>,
    pub(super) attn_mask: Option<&'a DynTensor>,
    pub(super) is_causal: bool,
    pub(super) dropout: f64,
}

#[on_demand(unoptimized)]
impl AttentionCall<'_> {
    /// Returns the concatenated heads, and their weights if they are needed.
    pub(super) fn attend(&self, need_weights: bool) -> Result<(DynTensor, Option<DynTensor>)> {
        let [query, key, value] = self.inputs;
        ensure!(query.size()[0] == key.size()[0], Shape, "the queries and the keys differ in batch size");
        ensure!(key.size()[..2] == value.size()[..2], Shape, "the keys and the values differ in batch size or length");
        let head_width = query.size()[2].cast_signed() / self.heads;
        let split = |x: &DynTensor| x.unflatten(2, &[self.heads, head_width])?.transpose(1, 2);
        let projected = self.project()?;
        let (q, k, v) = (split(&projected[0])?, split(&projected[1])?, split(&projected[2])?);
        let mask = self.mask()?;
        let options = AttentionOptions::new().is_causal(self.is_causal).dropout(self.dropout);
        let (mixed, weights) = if need_weights {
            q.attention_with_weights(&k, &v, mask.as_ref(), options).map(|(mixed, weights)| (mixed, Some(weights)))?
        } else {
            (q.scaled_dot_product_attention(&k, &v, mask.as_ref(), options)?, None)
        };
        Ok((mixed.transpose(1, 2)?.flatten(2, 3)?, weights))
    }

    fn project(&self) -> Result<Vec<DynTensor>> {
        let [query, key, value] = self.inputs;
        let weights = if let [Some(of_query), Some(of_key), Some(of_value)] = self.separate_weights {
            vec![of_query.alias(), of_key.alias(), of_value.alias()]
        } else {
            let is_packed = self.separate_weights.iter().all(Option::is_none);
            ensure!(is_packed, Value, "set all of `q_proj_weight`, `k_proj_weight` and `v_proj_weight`, or none");
            let (rows, width) = (self.weight.size()[0], self.weight.size()[1]);
            ensure!(rows == 3 * width, Shape, "`in_proj_weight` has {rows} rows, not three times {width}");
            // Self-attention does one large matrix product instead of three small ones.
            if std::ptr::eq(query, key) && std::ptr::eq(key, value) {
                return query.linear(self.weight, self.bias)?.chunk(3, 2);
            }
            self.weight.chunk(3, 0)?
        };
        let biases = self.bias.map(|bias| bias.chunk(3, 0)).transpose()?;
        let bias = |part: usize| biases.as_ref().and_then(|biases| biases.get(part));
        (0..3).map(|part| self.inputs[part].linear(&weights[part], bias(part))).collect()
    }

    /// Combines both masks into the one that attention takes, where true means visible.
    fn mask(&self) -> Result<Option<DynTensor>> {
        let mask = match self.attn_mask.map(|mask| self.split_heads(mask)).transpose()? {
            Some(mask) if mask.dtype() == DType::Bool => Some(mask.logical_not()?),
            mask => mask,
        };
        let Some(padding) = self.key_padding_mask else { return Ok(mask) };
        let (found, expected) = (padding.size(), &self.inputs[1].size()[..2]);
        ensure!(found == expected, Shape, "the key padding mask is {found:?} but should be {expected:?}");
        let is_padding = padding.unsqueeze(1)?.unsqueeze(1)?;
        Ok(Some(match mask {
            None => is_padding.logical_not()?,
            Some(mask) if mask.dtype() == DType::Bool => mask.logical_and(is_padding.logical_not()?)?,
            Some(mask) => mask.masked_fill(&is_padding, f64::NEG_INFINITY)?,
        }))
    }

    /// Reshapes `mask` so that it broadcasts to `[batch, heads, queries, keys]`.
    fn split_heads(&self, mask: &DynTensor) -> Result<DynTensor> {
        let (batch, heads) = (self.inputs[0].size()[0], self.heads.cast_unsigned());
        match *mask.size() {
            [count, _, _] if count == batch * heads => mask.unflatten(0, &[batch.cast_signed(), self.heads]),
            [count, _, _] if count != 1 && (count != heads || count == batch) => bail!(
                Shape,
                "a mask of shape {:?} is not `[batch * heads, queries, keys]`, for a batch of {batch} and {heads} heads; \
                 for a mask per sample pass `mask.unsqueeze::<1>()`, and for one per head `mask.unsqueeze::<0>()`",
                mask.size()
            ),
            _ => Ok(mask.alias()),
        }
    }
}
