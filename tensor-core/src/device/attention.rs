//! The parameters and operands of attention's kernels.

use super::{Array, Dropout};
use crate::error::Result;
use tenshape_macros::on_demand;

const HEAD_AXIS: usize = 1;
/// The axis along a query, a key or a value.
const ROW_AXIS: usize = 3;

/// `dropout(softmax(scale * query @ key^T + mask)) @ value`.
#[derive(Clone, Copy)]
pub(crate) struct Attention {
    pub(crate) scale: f64,
    /// Query `i` sees no key after `i + causal_diagonal`. If this is negative, the first queries see no key at all.
    pub(crate) causal_diagonal: Option<isize>,
    /// It draws what dropout of all the weights at once would, as a row-major `[batch, heads, queries, keys]`.
    pub(crate) dropout: Option<Dropout>,
}

#[on_demand(unoptimized)]
impl Attention {
    /// How many of the `keys` the first `queries` queries see, if no mask hides any.
    pub(crate) fn keys_seen(&self, queries: usize, keys: usize) -> usize {
        self.causal_diagonal.map_or(keys, |diagonal| queries.saturating_add_signed(diagonal).min(keys))
    }
}

/// Views of rank 4, with any strides. None is empty.
pub(crate) struct AttentionOperands {
    /// `[batch, heads, queries, depth]`
    pub(crate) query: Array,
    /// `[batch, key_heads, keys, depth]`
    pub(crate) key: Array,
    /// `[batch, key_heads, keys, width]`
    pub(crate) value: Array,
    /// `[batch, heads, queries, keys]`: bools that are true where a key is visible, or floats to add to the scores.
    pub(crate) mask: Option<Array>,
}

#[derive(Clone, Copy)]
pub(crate) struct AttentionSizes {
    pub(crate) batch: usize,
    pub(crate) heads: usize,
    pub(crate) key_heads: usize,
    pub(crate) queries: usize,
    pub(crate) keys: usize,
    pub(crate) depth: usize,
    pub(crate) width: usize,
}

#[on_demand(unoptimized)]
impl AttentionSizes {
    /// How many heads share a key head. Head `h` reads key head `h / group`.
    pub(crate) fn group(&self) -> usize {
        self.heads / self.key_heads
    }
}

#[on_demand(unoptimized)]
impl AttentionOperands {
    pub(crate) fn sizes(&self) -> AttentionSizes {
        let (&[batch, heads, queries, depth], &[_, key_heads, keys, width]) =
            (self.query.sizes().as_slice(), self.value.sizes().as_slice())
        else {
            unreachable!("the operands have rank 4")
        };
        AttentionSizes { batch, heads, key_heads, queries, keys, depth, width }
    }

    /// Allocates `[batch, heads, queries, width]`, with contiguous rows that lie in the order of the query's.
    ///
    /// # Safety
    /// Every element must be written before any is read.
    pub(crate) unsafe fn uninit_output(&self) -> Result<Array> {
        // SAFETY: the caller's promise.
        unsafe { self.query.uninit_rows(self.sizes().width) }
    }

    /// Allocates the gradients of the query, the key and the value, each with contiguous rows that lie in the order of
    /// its operand's. They may be interleaved in one buffer.
    ///
    /// # Safety
    /// Every element must be written before any is read.
    pub(crate) unsafe fn uninit_gradients(&self) -> Result<[Array; 3]> {
        let operands = [&self.query, &self.key, &self.value];
        // If one projection was split into the operands, the gradient of that split then needs no copy.
        for axis in [HEAD_AXIS, ROW_AXIS] {
            if let Some(whole) =
                Array::rejoined(&operands, axis).filter(|whole| whole.layout().strides()[ROW_AXIS] == 1)
            {
                // SAFETY: the caller's promise, and the three views cover the array.
                let gradients = unsafe { Array::uninit(whole.layout().packed(), whole.dtype(), whole.device())? };
                let mut end = 0;
                return Ok(operands.map(|x| x.sizes()[axis]).map(|length| {
                    end += length;
                    gradients.view(|layout| layout.narrow(axis, end - length, length, 1))
                }));
            }
        }
        // SAFETY: the caller's promise.
        let like = |x: &Array| unsafe { x.uninit_rows(x.sizes()[ROW_AXIS]) };
        Ok([like(&self.query)?, like(&self.key)?, like(&self.value)?])
    }
}
