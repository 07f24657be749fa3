//! `embedding_bag`, with a method for each way to say where the bags are.

use tenshape_macros::brief_bounds;

use crate::{
    Element, Float,
    catch::require,
    ops::nn::EmbeddingBagOptions,
    shape::{Bags, Dim, Fixed, SameShape, Shape},
    tensor::{IndexElement, Tensor},
};

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// Looks up the rows of `weight` at these indices `[bags, length]`, and reduces each bag of rows to one, without
    /// holding them all. `per_sample_weights` scales each row of a sum.
    ///
    /// ```
    /// # use tenshape::{nn::EmbeddingBagOptions, prelude::*};
    /// let table = tensor![[0.0, 2.0], [4.0, 6.0]];
    /// let means = tensor![[0, 1], [1, 1]].embedding_bag(&table, None, EmbeddingBagOptions::new());
    /// assert_eq!(means, tensor![[2.0, 4.0], [4.0, 6.0]]);
    /// ```
    #[track_caller]
    pub fn embedding_bag<Rows: Dim, Width: Dim, U: Float, Count: Dim>(
        &self,
        weight: &Tensor<(Rows, Width), U>,
        per_sample_weights: Option<&Tensor<S, U>>,
        options: EmbeddingBagOptions,
    ) -> Tensor<(Count, Width), U>
    where
        S: Bags<Count = Count>,
        T: IndexElement,
    {
        let weights = per_sample_weights.map(Tensor::as_dyn);
        Tensor::verified("embedding_bag", self.untyped.embedding_bag(&weight.untyped, None, weights, options))
    }

    /// [`embedding_bag`](Self::embedding_bag) for bags of any lengths, one after another in this vector. `offsets` gives
    /// the start of each.
    ///
    /// ```
    /// # use tenshape::{nn::EmbeddingBagOptions, prelude::*};
    /// let (table, options) = (tensor![[2.0], [4.0]], EmbeddingBagOptions::new());
    /// let means = tensor![0, 1, 1].embedding_bag_with_offsets(&table, &tensor![0, 2, 2], None, options);
    /// assert_eq!(means, tensor![[3.0], [0.0], [4.0]]);
    /// ```
    #[track_caller]
    pub fn embedding_bag_with_offsets<Rows: Dim, Width: Dim, U: Float, Count: Dim, V: IndexElement>(
        &self,
        weight: &Tensor<(Rows, Width), U>,
        offsets: &Tensor<(Count,), V>,
        per_sample_weights: Option<&Tensor<S, U>>,
        options: EmbeddingBagOptions,
    ) -> Tensor<(Count, Width), U>
    where
        S: SameShape<(usize,)>,
        T: IndexElement,
    {
        require!(
            !options.include_last_offset,
            Value,
            "embedding_bag: `include_last_offset` gives a bag less, so use `embedding_bag_with_last_offset`"
        );
        let (offsets, weights) = (Some(&offsets.untyped), per_sample_weights.map(Tensor::as_dyn));
        Tensor::verified("embedding_bag", self.untyped.embedding_bag(&weight.untyped, offsets, weights, options))
    }

    /// [`embedding_bag_with_offsets`](Self::embedding_bag_with_offsets), where the last offset is the end of the last bag:
    /// PyTorch's `include_last_offset`.
    ///
    /// ```
    /// # use tenshape::{nn::EmbeddingBagOptions, prelude::*};
    /// let (table, options) = (tensor![[2.0], [4.0]], EmbeddingBagOptions::new());
    /// let means = tensor![0, 1, 1].embedding_bag_with_last_offset(&table, &tensor![0, 2, 3], None, options);
    /// assert_eq!(means, tensor![[3.0], [4.0]]);
    /// ```
    #[track_caller]
    pub fn embedding_bag_with_last_offset<Rows: Dim, Width: Dim, U: Float, Count: Dim, V: IndexElement>(
        &self,
        weight: &Tensor<(Rows, Width), U>,
        offsets: &Tensor<(Count,), V>,
        per_sample_weights: Option<&Tensor<S, U>>,
        options: EmbeddingBagOptions,
    ) -> Tensor<(Count::Minus<Fixed<1>>, Width), U>
    where
        S: SameShape<(usize,)>,
        T: IndexElement,
    {
        let (offsets, weights) = (Some(&offsets.untyped), per_sample_weights.map(Tensor::as_dyn));
        let options = options.include_last_offset(true);
        Tensor::verified("embedding_bag", self.untyped.embedding_bag(&weight.untyped, offsets, weights, options))
    }
}
