//! Multi-head attention.

use tenshape_macros::brief_bounds;

use super::{Dropout, Linear};
use crate::{
    DType, Dim, DynTensor, Float, Result, Tensor,
    catch::require,
    dyn_tensor::in_op,
    error::{bail, ensure},
    nn::{AttentionOptions, Module, default_init::Init},
    seal::Seal,
    tensor::{
        AttentionMask, OrPanic, assert_heads,
        shape_check::{TypedSizes, check_names},
    },
};

/// Multi-head attention over sequences `[batch, length, Width]`, like PyTorch's with `batch_first=True`.
///
/// PyTorch's default order is `[length, batch, Width]`. For such an `x`, pass `x.transpose::<0, 1>()`.
///
/// ```
/// use tenshape::{nn::MultiheadAttention, prelude::*};
///
/// let attention = MultiheadAttention::new(dim![64], dim![4]);
/// let (x, memory) = (randn![2, 5, 64], randn![2, 9, 64]);
/// let _: Tensor<shape![2, 5, 64]> = attention.forward(&x, &memory, &memory);
/// let causal = attention.forward_using(&x, &x, &x, None, None, true);
/// assert_eq!(causal.size(), [2, 5, 64]);
/// ```
#[derive(Clone, Debug, Module)]
#[module(crate = crate, layer)]
pub struct MultiheadAttention<Width: Dim, T: Float = f32> {
    /// The projection weights of the queries, the keys and the values, concatenated: `[3 * Width, Width]`.
    pub in_proj_weight: Tensor<(usize, Width), T>,
    /// The biases of those three projections.
    pub in_proj_bias: Option<Tensor<(usize,), T>>,
    /// The output projection, applied to the concatenated heads.
    pub out_proj: Linear<Width, Width, T>,
    num_heads: usize,
    #[module(flatten)]
    dropout: Dropout,
}

#[brief_bounds]
impl<Width: Dim, T: Float> MultiheadAttention<Width, T> {
    /// A layer with Xavier-uniform input projections and biases of zero.
    ///
    /// `num_heads` must divide `embed_dim`. Otherwise the build fails if both are fixed sizes, and this panics if not.
    #[track_caller]
    pub fn new<Heads: Dim>(embed_dim: Width, num_heads: Heads) -> Self {
        const { assert_heads(Width::KIND, Heads::KIND) };
        let (width, num_heads) = (embed_dim.size(), num_heads.size());
        require!(
            width > 0 && width.is_multiple_of(num_heads),
            Shape,
            "MultiheadAttention: a width of {width} does not divide into {num_heads} heads"
        );
        let (rows, zeros) = (width.saturating_mul(3), Init::Constant(0.0));
        let xavier = Init::Uniform((6.0 / (rows as f64 + width as f64)).sqrt());
        Self {
            in_proj_weight: xavier.parameter((rows, embed_dim)),
            in_proj_bias: Some(zeros.parameter((rows,))),
            out_proj: Linear { bias: Some(zeros.parameter((embed_dim,))), ..Linear::new(embed_dim, embed_dim) },
            num_heads,
            dropout: Dropout::new(0.0),
        }
    }

    /// Sets the probability of dropping each attention weight in training.
    #[must_use]
    #[track_caller]
    pub fn dropout(self, p: f64) -> Self {
        Self { dropout: Dropout::new(p), ..self }
    }

    /// Removes the biases.
    #[must_use]
    pub fn without_bias(self) -> Self {
        Self { in_proj_bias: None, out_proj: self.out_proj.without_bias(), ..self }
    }

    /// Computes attention with no mask.
    #[track_caller]
    pub fn forward<B: Dim, L: Dim, S: Dim>(
        &self,
        query: &Tensor<(B, L, Width), T>,
        key: &Tensor<(B, S, Width), T>,
        value: &Tensor<(B, S, Width), T>,
    ) -> Tensor<(B, L, Width), T> {
        self.forward_using(query, key, value, None, None, false)
    }

    /// Like [`forward`](Self::forward), with masks. Every mask that is given applies.
    ///
    /// In a bool mask, true *hides* a key. That matches PyTorch's layer, and is the opposite of
    /// [`scaled_dot_product_attention`](Tensor::scaled_dot_product_attention). `attn_mask` broadcasts to
    /// `[batch, heads, queries, keys]`, and a float mask is added to the scores. `is_causal` hides the keys that come
    /// after each query.
    ///
    /// A mask of rank 3 is PyTorch's `[batch * heads, queries, keys]`. It may also be `[heads, queries, keys]`, unless
    /// the batch size equals the number of heads, which would be ambiguous. To be explicit, pass a mask per head as
    /// `[1, heads, queries, keys]`, and a mask per sample as `[batch, 1, queries, keys]`.
    #[track_caller]
    pub fn forward_using<B: Dim, L: Dim, S: Dim>(
        &self,
        query: &Tensor<(B, L, Width), T>,
        key: &Tensor<(B, S, Width), T>,
        value: &Tensor<(B, S, Width), T>,
        key_padding_mask: Option<&Tensor<(B, S), bool>>,
        attn_mask: Option<&dyn AttentionMask<(B, usize, L, S), T>>,
        is_causal: bool,
    ) -> Tensor<(B, L, Width), T> {
        let attn_mask = attn_mask.map(|mask| mask.untyped(Seal));
        let mask_shape =
            attn_mask.map_or(TypedSizes::new(&[], &[]), |(mask, kinds)| TypedSizes::new(kinds, mask.size()));
        let shapes =
            [TypedSizes::of::<(B, L, Width)>(query.size()), TypedSizes::of::<(B, S, Width)>(key.size()), mask_shape];
        check_names(OP, &shapes[..2 + usize::from(attn_mask.is_some())]).or_panic();
        let dropout = if self.dropout.is_training() { self.dropout.p() } else { 0.0 };
        let call = AttentionCall {
            inputs: [query.as_dyn(), key.as_dyn(), value.as_dyn()],
            weight: self.in_proj_weight.as_dyn(),
            bias: self.in_proj_bias.as_ref().map(Tensor::as_dyn),
            heads: self.num_heads.cast_signed(),
            key_padding_mask: key_padding_mask.map(Tensor::as_dyn),
            attn_mask: attn_mask.map(|(mask, _)| mask),
            is_causal,
            dropout,
        };
        let joined: Tensor<(B, L, Width), T> = Tensor::from_op(in_op(OP, &call.inputs, || call.attend()));
        self.out_proj.forward(&joined)
    }
}

const OP: &str = "MultiheadAttention";

/// The untyped arguments of one forward pass, up to the output projection.
struct AttentionCall<'a> {
    /// The queries, the keys and the values.
    inputs: [&'a DynTensor; 3],
    weight: &'a DynTensor,
    bias: Option<&'a DynTensor>,
    heads: isize,
    key_padding_mask: Option<&'a DynTensor>,
    attn_mask: Option<&'a DynTensor>,
    is_causal: bool,
    dropout: f64,
}

impl AttentionCall<'_> {
    fn attend(&self) -> Result<DynTensor> {
        let [query, key, value] = self.inputs;
        ensure!(query.size()[0] == key.size()[0], Shape, "the queries and the keys differ in batch size");
        ensure!(key.size() == value.size(), Shape, "the keys and the values differ in shape");
        let head_width = query.size()[2].cast_signed() / self.heads;
        let split = |x: &DynTensor| x.unflatten(2, &[self.heads, head_width])?.transpose(1, 2);
        let projected = self.project()?;
        let (q, k, v) = (split(&projected[0])?, split(&projected[1])?, split(&projected[2])?);
        let mask = self.mask()?;
        let options = AttentionOptions::new().is_causal(self.is_causal).dropout(self.dropout);
        q.scaled_dot_product_attention(&k, &v, mask.as_ref(), options)?.transpose(1, 2)?.flatten(2, 3)
    }

    fn project(&self) -> Result<Vec<DynTensor>> {
        let [query, key, value] = self.inputs;
        let (rows, width) = (self.weight.size()[0], self.weight.size()[1]);
        ensure!(rows == 3 * width, Shape, "`in_proj_weight` has {rows} rows, not three times {width}");
        // Self-attention does one large matrix product instead of three small ones.
        if std::ptr::eq(query, key) && std::ptr::eq(key, value) {
            return query.linear(self.weight, self.bias)?.chunk(3, 2);
        }
        let (weights, biases) = (self.weight.chunk(3, 0)?, self.bias.map(|bias| bias.chunk(3, 0)).transpose()?);
        let bias = |part: usize| biases.as_ref().and_then(|biases| biases.get(part));
        (0..3).map(|part| self.inputs[part].linear(&weights[part], bias(part))).collect()
    }

    /// Combines both masks into one that is added to the scores.
    fn mask(&self) -> Result<Option<DynTensor>> {
        let [query, key, _] = self.inputs;
        let hide = |base: Option<DynTensor>, is_hidden: &DynTensor| {
            base.map_or_else(|| query.new_zeros(&[]), Ok)?.masked_fill(is_hidden, f64::NEG_INFINITY)
        };
        let mask = match self.attn_mask.map(|mask| self.split_heads(mask)).transpose()? {
            Some(mask) if mask.dtype() == DType::Bool => Some(hide(None, &mask)?),
            mask => mask,
        };
        let Some(padding) = self.key_padding_mask else { return Ok(mask) };
        let (found, expected) = (padding.size(), &key.size()[..2]);
        ensure!(found == expected, Shape, "the key padding mask is {found:?} but should be {expected:?}");
        hide(mask, &padding.unsqueeze(1)?.unsqueeze(1)?).map(Some)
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
