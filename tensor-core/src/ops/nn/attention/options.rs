//! The options of attention.

use tenshape_macros::on_demand;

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
    is_causal_from_end: bool,
    pub(super) scale: Option<f64>,
    pub(super) dropout: f64,
}

#[on_demand(unoptimized)]
impl AttentionOptions {
    /// Every query sees every key, with no dropout.
    pub fn new() -> Self {
        Self::default()
    }

    /// Hides the keys after position `i` from query `i`, as well as those that a mask hides.
    pub fn is_causal(self, is_causal: bool) -> Self {
        Self { is_causal, ..self }
    }

    /// Like [`is_causal`](Self::is_causal), but lines the last query up with the last key, so that new tokens see the
    /// whole of a cache before them. It is PyTorch's `causal_lower_right`, and takes precedence over `is_causal`.
    ///
    /// ```
    /// use tenshape::{nn::AttentionOptions, prelude::*};
    ///
    /// let (queries, keys, values) = (zeros![2, 4], zeros![3, 4], tensor![[0.0], [2.0], [7.0]]);
    /// let options = AttentionOptions::new().is_causal_from_end(true);
    /// assert_eq!(queries.scaled_dot_product_attention(&keys, &values, None, options).round(), tensor![[1.0], [3.0]]);
    /// ```
    pub fn is_causal_from_end(self, is_causal_from_end: bool) -> Self {
        Self { is_causal_from_end, ..self }
    }

    /// Multiplies the scores by this, and not by one over the square root of a key's length.
    pub fn scale(self, scale: f64) -> Self {
        Self { scale: Some(scale), ..self }
    }

    /// Drops each attention weight with this probability.
    pub fn dropout(self, dropout: f64) -> Self {
        Self { dropout, ..self }
    }

    /// How far past its own position a query sees, if that hides any key.
    pub(super) fn causal_diagonal(self, queries: usize, keys: usize) -> Option<isize> {
        let diagonal = if self.is_causal_from_end { keys as isize - queries as isize } else { 0 };
        ((self.is_causal || self.is_causal_from_end) && diagonal + 1 < keys as isize).then_some(diagonal)
    }
}
