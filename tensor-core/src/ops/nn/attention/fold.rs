//! Views the leading dims of attention's operands, however many there are, as the `[batch, heads]` that kernels take.

use super::Operands;
use crate::{
    device::{Array, AttentionOperands},
    dyn_tensor::DynTensor,
    error::Result,
    layout::Sizes,
};
use tenshape_macros::on_demand;

pub(super) struct Folded {
    pub(super) operands: AttentionOperands,
    /// The leading dims of the scores.
    query_dims: Sizes,
    /// The same, with 1 for the last dims, along which both the keys and the values are shared.
    key_dims: Sizes,
}

#[on_demand(unoptimized)]
impl Folded {
    /// `None` if an operand is empty, or would have to be copied.
    pub(super) fn new(operands: Operands<'_>, scores: &Sizes) -> Option<Self> {
        let Operands { query, key, value, .. } = operands;
        if [query, key, value].iter().any(|x| x.numel() == 0) {
            return None;
        }
        // Most often only the first dim is the batch.
        let leading = scores.len() - 2;
        (1..=leading).chain([0]).find_map(|batch_dims| Self::split_after(operands, scores, batch_dims))
    }

    /// Takes the first `batch_dims` dims for the batch, and the other leading ones for the heads.
    fn split_after(
        Operands { query, key, value, mask }: Operands<'_>,
        scores: &Sizes,
        batch_dims: usize,
    ) -> Option<Self> {
        let (leading, &score_matrix) = scores.split_last_chunk()?;
        let query_dims: Sizes = leading.iter().copied().collect();
        let mut key_dims = query_dims;
        let is_shared = |axis: &usize| {
            [key, value]
                .iter()
                .all(|x| (x.ndim() + axis).checked_sub(scores.len()).is_none_or(|own| x.size()[own] == 1))
        };
        (batch_dims..leading.len()).rev().take_while(is_shared).for_each(|axis| key_dims[axis] = 1);

        let fold = |x: &DynTensor, dims: &Sizes, matrix: [usize; 2]| {
            let (batch, heads) = dims.split_at(batch_dims);
            let folded = [batch.iter().product(), heads.iter().product()].into_iter().chain(matrix).collect();
            let layout = x.array.layout().expand(dims.iter().copied().chain(matrix).collect()).reshape(folded)?;
            Some(x.array.view(|_| layout))
        };
        let fold_rows = |x: &DynTensor, dims: &Sizes| fold(x, dims, *x.size().last_chunk()?);
        let operands = AttentionOperands {
            query: fold_rows(query, &query_dims)?,
            key: fold_rows(key, &key_dims)?,
            value: fold_rows(value, &key_dims)?,
            mask: match mask {
                Some(mask) => Some(fold(mask, &query_dims, score_matrix)?),
                None => None,
            },
        };
        Some(Self { operands, query_dims, key_dims })
    }

    /// Folds the output, or its gradient.
    pub(super) fn fold_output(&self, x: &Array) -> Result<Array> {
        with_leading_dims(x, &self.operands.query.sizes()[..2])
    }

    /// Unfolds a result that has a row for each query.
    pub(super) fn unfold_queries(&self, x: &Array) -> Result<Array> {
        with_leading_dims(x, &self.query_dims)
    }

    /// Unfolds a result that has a row for each key.
    pub(super) fn unfold_keys(&self, x: &Array) -> Result<Array> {
        with_leading_dims(x, &self.key_dims)
    }
}

#[on_demand(unoptimized)]
fn with_leading_dims(x: &Array, dims: &[usize]) -> Result<Array> {
    x.reshape(dims.iter().chain(&x.sizes()[x.sizes().len() - 2..]).copied().collect())
}
