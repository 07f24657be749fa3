//! The layer that looks up bags of rows, and reduces each.

use tenshape_macros::brief_bounds;

use super::dense::zero_padding_row;
use crate::{
    Dim, Float, Shape, Tensor,
    nn::{BagMode, EmbeddingBagOptions, Module, default_init::Init},
    shape::{Bags, Fixed, SameShape},
    tensor::IndexElement,
};

/// A table of `Rows` vectors of `Width` elements, which gives the mean, the sum or the maximum of each bag of indices.
///
/// ```
/// use tenshape::{nn::{BagMode, EmbeddingBag}, prelude::*};
///
/// let words = EmbeddingBag::new(dim![1000], dim![64]).mode(BagMode::Sum);
/// let _: Tensor<shape![2, 64]> = words.forward(&tensor![[7, 0, 999], [1, 2, 3]], None);
/// // A text of one word, and one of three.
/// let _: Tensor<shape![2, 64]> = words.forward_with_offsets(&tensor![7, 1, 2, 3], &tensor![0, 1], None);
/// ```
#[derive(Clone, Debug, Module)]
#[module(crate = crate, layer)]
pub struct EmbeddingBag<Rows: Dim, Width: Dim, T: Float = f32> {
    /// The table.
    pub weight: Tensor<(Rows, Width), T>,
    #[module(skip)]
    options: EmbeddingBagOptions,
}

#[brief_bounds]
impl<Rows: Dim, Width: Dim, T: Float> EmbeddingBag<Rows, Width, T> {
    /// A table initialised from the standard normal distribution, which takes means.
    #[track_caller]
    pub fn new(num_embeddings: Rows, embedding_dim: Width) -> Self {
        Self { weight: Init::Normal.parameter((num_embeddings, embedding_dim)), options: EmbeddingBagOptions::new() }
    }

    /// Sets how a bag is reduced.
    #[must_use]
    pub fn mode(self, mode: BagMode) -> Self {
        Self { options: self.options.mode(mode), ..self }
    }

    /// Sets the row `index` to zeros, and leaves it out of every bag. A negative index counts from the end.
    #[must_use]
    #[track_caller]
    pub fn padding_idx(mut self, index: isize) -> Self {
        zero_padding_row("EmbeddingBag", &mut self.weight, index);
        Self { options: self.options.padding_idx(index), ..self }
    }

    /// Maps indices `[bags, length]` to `[bags, Width]`. `per_sample_weights` scales each row of a sum.
    #[track_caller]
    pub fn forward<S: Shape + Bags<Count = Count>, U: IndexElement, Count: Dim>(
        &self,
        indices: &Tensor<S, U>,
        per_sample_weights: Option<&Tensor<S, T>>,
    ) -> Tensor<(Count, Width), T> {
        indices.embedding_bag(&self.weight, per_sample_weights, self.options)
    }

    /// [`forward`](Self::forward) for bags of any lengths, one after another. `offsets` gives the start of each.
    #[track_caller]
    pub fn forward_with_offsets<S: Shape + SameShape<(usize,)>, U: IndexElement, Count: Dim, V: IndexElement>(
        &self,
        indices: &Tensor<S, U>,
        offsets: &Tensor<(Count,), V>,
        per_sample_weights: Option<&Tensor<S, T>>,
    ) -> Tensor<(Count, Width), T> {
        indices.embedding_bag_with_offsets(&self.weight, offsets, per_sample_weights, self.options)
    }

    /// [`forward_with_offsets`](Self::forward_with_offsets), where the last offset is the end of the last bag.
    #[track_caller]
    pub fn forward_with_last_offset<S: Shape + SameShape<(usize,)>, U: IndexElement, Count: Dim, V: IndexElement>(
        &self,
        indices: &Tensor<S, U>,
        offsets: &Tensor<(Count,), V>,
        per_sample_weights: Option<&Tensor<S, T>>,
    ) -> Tensor<(Count::Minus<Fixed<1>>, Width), T> {
        indices.embedding_bag_with_last_offset(&self.weight, offsets, per_sample_weights, self.options)
    }
}
