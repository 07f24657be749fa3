//! Attention.

use tenshape_macros::brief_bounds;

use crate::{
    DynTensor, Element, Float,
    ops::nn::AttentionOptions,
    seal::Seal,
    shape::{Attend, BroadcastInto, Kind, Shape, Weigh},
    tensor::{
        Tensor,
        shape_check::{OrPanic, TypedSizes, check_broadcast, check_operands},
    },
};

/// An attention mask: a tensor of bools or of `T` that broadcasts to the shape `Scores`. The trait is sealed.
///
/// Ops take an `Option<&dyn AttentionMask<..>>`, so that both `None` and `Some(&mask)` need no annotation.
#[diagnostic::on_unimplemented(
    message = "cannot mask attention scores of shape `{Scores}` with a `{Self}`",
    label = "a mask holds bools, or `{T}` to add to the scores, and broadcasts to `[.., queries, keys]`",
    note = "turn a mask of 1s and 0s into bools, with `ne(0)`"
)]
pub trait AttentionMask<Scores, T> {
    #[doc(hidden)]
    fn untyped(&self, _: Seal) -> (&DynTensor, &'static [Kind]);
}

#[diagnostic::do_not_recommend]
impl<S: Shape + BroadcastInto<Scores>, U: Masks<T>, Scores, T> AttentionMask<Scores, T> for Tensor<S, U> {
    fn untyped(&self, _: Seal) -> (&DynTensor, &'static [Kind]) {
        (&self.untyped, S::KINDS)
    }
}

/// A mask of this dtype can be applied to scores of `T`.
pub trait Masks<T> {}
impl<T> Masks<T> for bool {}
impl<T: Float> Masks<T> for T {}

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// `softmax(self @ key^T * scale + mask) @ value`, for queries `[.., queries, width]`, keys `[.., keys, width]` and
    /// values `[.., keys, any]`. In a bool mask, true means that the query may attend to the key.
    ///
    /// All values of one name in an op must be equal. So if a KV cache has more keys than there are queries, its length
    /// must be a `usize` or have a different name.
    ///
    /// ```
    /// # use tenshape::{nn::AttentionOptions, prelude::*};
    /// let (x, values) = (ones![2, 4], tensor![[1.0], [3.0]]);
    /// let causal = x.scaled_dot_product_attention(&x, &values, None, AttentionOptions::new().is_causal(true));
    /// assert_eq!(causal, tensor![[1.0], [2.0]]);
    /// let mask = tensor![[true, false], [true, true]];
    /// assert_eq!(x.scaled_dot_product_attention(&x, &values, Some(&mask), AttentionOptions::new()), causal);
    /// ```
    #[track_caller]
    pub fn scaled_dot_product_attention<K: Shape, V: Shape, Scores, Out: Shape>(
        &self,
        key: &Tensor<K, T>,
        value: &Tensor<V, T>,
        attn_mask: Option<&dyn AttentionMask<Scores, T>>,
        options: AttentionOptions,
    ) -> Tensor<Out, T>
    where
        S: Attend<K, Out = Scores>,
        Scores: Weigh<V, Out = Out>,
        T: Float,
    {
        const OP: &str = "scaled_dot_product_attention";
        check_operands!(check_broadcast(OP, S: self.size(), K: key.size(), V: value.size(); 2));
        let mask = attn_mask.map(|mask| mask.untyped(Seal));
        if let Some((mask, kinds)) = mask {
            let shapes =
                [self.typed_sizes(), key.typed_sizes(), value.typed_sizes(), TypedSizes::new(kinds, mask.size())];
            check_broadcast(OP, &shapes, 2).or_panic();
        }
        let mask = mask.map(|(mask, _)| mask);
        Tensor::from_op(self.untyped.scaled_dot_product_attention(&key.untyped, &value.untyped, mask, options))
    }
}
