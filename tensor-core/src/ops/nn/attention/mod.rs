//! Scaled dot-product attention.

mod blocks;
mod fold;
mod options;

pub use options::AttentionOptions;

use super::{check_probability, in_op_with};
use crate::{
    autograd::{Arg, Batch, Batchable, Op, Saver, Sink, WithAux, apply, expect_tensors, is_grad_enabled},
    device::{Attention, Dropout, Offer, fast_path},
    dtype::{Class, DType},
    dyn_tensor::DynTensor,
    error::{Result, bail, ensure},
    layout::{Sizes, broadcast_into, checked_sizes},
};
use fold::Folded;
use tenshape_macros::on_demand;

#[on_demand(unoptimized)]
impl DynTensor {
    /// Mixes `value`s of `[.., keys, width]` for these queries of `[.., queries, depth]`, by the softmax of their
    /// products with the `key`s of `[.., keys, depth]`. Leading dims broadcast.
    ///
    /// The `mask` broadcasts to `[.., queries, keys]`. A `bool` one is true where a query may look, and any other is
    /// added to the scores. A key that is hidden, by `false`, -∞ or `is_causal`, has no effect on a query's result or
    /// gradient, even if it or its value is not finite. A query that sees no key gives zeros.
    ///
    /// Memory grows only linearly with the length of the sequence, except for a second derivative.
    pub fn scaled_dot_product_attention(
        &self,
        key: &Self,
        value: &Self,
        mask: Option<&Self>,
        options: AttentionOptions,
    ) -> Result<Self> {
        in_op_with("scaled_dot_product_attention", &[Some(self), Some(key), Some(value), mask], || {
            let operands = Operands { query: self, key, value, mask };
            operands.attend(operands.check()?, options)
        })
    }

    /// Attention in which several heads of these queries, `[.., heads, queries, depth]`, share each head of the keys,
    /// `[.., key_heads, keys, depth]`, and of the values. Head `h` reads key head `h / (heads / key_heads)`.
    ///
    /// All else is as in [`scaled_dot_product_attention`](Self::scaled_dot_product_attention).
    pub fn grouped_query_attention(
        &self,
        key: &Self,
        value: &Self,
        mask: Option<&Self>,
        options: AttentionOptions,
    ) -> Result<Self> {
        in_op_with("grouped_query_attention", &[Some(self), Some(key), Some(value), mask], || {
            let heads_of = |x: &Self| x.ndim().checked_sub(3).map(|axis| x.size()[axis]);
            let (Some(heads), Some(key_heads), Some(value_heads)) = (heads_of(self), heads_of(key), heads_of(value))
            else {
                bail!(Shape, "the query, the key and the value each need at least 3 dims: `[heads, length, width]`")
            };
            ensure!(key_heads == value_heads, Shape, "the keys have {key_heads} heads, but the values {value_heads}");
            ensure!(heads.is_multiple_of(key_heads), Shape, "{heads} heads do not divide among {key_heads} key heads");
            let operands = Operands { query: self, key, value, mask };
            if heads == key_heads || key_heads == 1 {
                return operands.attend(operands.check()?, options);
            }

            // With the heads as `[key_heads, group]`, sharing is broadcasting.
            let in_groups = |x: &Self| match heads_of(x) {
                None => Ok(x.alias()),
                Some(own) if own == heads => x.unflatten(-3, &[key_heads as isize, (heads / key_heads) as isize]),
                Some(_) => x.unsqueeze(-3),
            };
            let mut scores = operands.check_sharing(true)?;
            let (query, mask) = (in_groups(self)?, mask.map(in_groups).transpose()?);
            let (key, value) = (key.unsqueeze(-3)?, value.unsqueeze(-3)?);
            let axis = scores.len() - 3;
            scores = checked_sizes(&[&scores[..axis], &[key_heads, heads / key_heads], &scores[axis + 1..]].concat())?;
            let grouped = Operands { query: &query, key: &key, value: &value, mask: mask.as_ref() };
            Ok(grouped.attend(scores, options)?.flatten(-4, -3)?.with_grad_fn(GRAD_FN))
        })
    }

    /// [`scaled_dot_product_attention`](Self::scaled_dot_product_attention), and also all its weights, after dropout.
    pub(crate) fn attention_with_weights(
        &self,
        key: &Self,
        value: &Self,
        mask: Option<&Self>,
        options: AttentionOptions,
    ) -> Result<(Self, Self)> {
        let operands = Operands { query: self, key, value, mask };
        Attend::new(self, operands.check()?, options)?.output_and_weights(operands)
    }
}

const GRAD_FN: &str = "ScaledDotProductAttentionBackward0";

#[derive(Clone, Copy)]
struct Operands<'a> {
    query: &'a DynTensor,
    key: &'a DynTensor,
    value: &'a DynTensor,
    mask: Option<&'a DynTensor>,
}

#[on_demand(unoptimized)]
impl<'a> Operands<'a> {
    fn of(inputs: &'a [Arg<'_>]) -> Self {
        let [query, key, value] = expect_tensors(inputs);
        Self { query, key, value, mask: inputs[3].tensor() }
    }

    /// Returns the sizes of the scores, `[.., queries, keys]`.
    fn check(self) -> Result<Sizes> {
        self.check_sharing(false)
    }

    /// If the heads `are_grouped`, those of the keys and values have been checked, and need not broadcast.
    fn check_sharing(self, are_grouped: bool) -> Result<Sizes> {
        let Self { query, key, value, mask } = self;
        Class::Float.check(query.dtype())?;
        let (mut sizes, mut matrices) = (Sizes::new(), [[0; 2]; 3]);
        for ((x, is_shared), matrix) in
            [(query, false), (key, are_grouped), (value, are_grouped)].into_iter().zip(&mut matrices)
        {
            query.check_compatible(x)?;
            ensure!(x.ndim() >= 2, Shape, "the query, the key and the value each need at least 2 dims");
            let (batch, last) = x.size().split_last_chunk().expect("two dims");
            let mut batch = Sizes::from_iter(batch.iter().copied());
            if is_shared && let Some(heads) = batch.last_mut() {
                *heads = 1;
            }
            ensure!(broadcast_into(&mut sizes, &batch).is_ok(), Shape, "the leading dims do not broadcast");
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
                query.check_same_device(mask)?
            } else {
                query.check_compatible(mask)?
            }
            let fits = mask.array.layout().stretches_to(&sizes);
            ensure!(fits, Shape, "the mask does not broadcast to the scores' shape {:?}", sizes.as_slice());
        }
        checked_sizes(&sizes)
    }

    /// Applies the op to operands that have been checked.
    fn attend(self, scores: Sizes, options: AttentionOptions) -> Result<DynTensor> {
        let op = Attend::new(self.query, scores, options)?;
        if op.drawn.is_some() {
            return Ok(op.output_and_weights(self)?.0);
        }
        let [query, key, value] = [self.query, self.key, self.value].map(Arg::Borrowed);
        Ok(apply(op, &mut [query, key, value, Arg::optional(self.mask, 0)])?.0)
    }
}

/// The inputs are the query, the key, the value and the mask. A kernel's auxiliary output is the log-sum-exp.
struct Attend {
    attention: Attention,
    /// `[.., queries, keys]`, with the leading dims of all operands broadcast.
    scores: Sizes,
    /// Whether a mask is among the saved tensors.
    has_mask: bool,
    /// What dropout multiplies the weights by, if `vmap` draws that for each example. No kernel can then draw it.
    drawn: Option<DynTensor>,
}

#[on_demand(unoptimized)]
impl Attend {
    /// Takes the dropout's draws from the thread's generator.
    fn new(query: &DynTensor, scores: Sizes, options: AttentionOptions) -> Result<Self> {
        check_probability("dropout probability", options.dropout)?;
        let (depth, &[queries, keys]) = (query.size()[query.ndim() - 1], scores.last_chunk().expect("two dims"));
        let (dropout, drawn) = match options.dropout {
            0.0 => (None, None),
            p => match Dropout::reserve(p, scores.iter().product())? {
                None => (None, Some(Dropout::draw(p, &scores, query)?)),
                reserved => (reserved, None),
            },
        };
        let attention = Attention {
            scale: options.scale.unwrap_or_else(|| (depth.max(1) as f64).sqrt().recip()),
            causal_diagonal: options.causal_diagonal(queries, keys),
            dropout,
        };
        Ok(Self { attention, scores, has_mask: false, drawn })
    }

    /// The gradients of the query, the key and the value, if a kernel gives them.
    fn fast_gradients(&self, operands: Operands<'_>, g: &DynTensor, results: &[DynTensor]) -> Offer<[DynTensor; 3]> {
        let ([output, log_sum_exp], Some(folded)) = (results, Folded::new(operands, &self.scores)) else {
            return Ok(None);
        };
        let (g, output) = (folded.fold_output(&g.array)?, folded.fold_output(&output.array)?);
        let offer = fast_path!(
            g.device(),
            attention_gradients(&self.attention, &folded.operands, &g, &output, &log_sum_exp.array)
        )?;
        let Some([query, key, value]) = offer else { return Ok(None) };
        let gradients = [folded.unfold_queries(&query)?, folded.unfold_keys(&key)?, folded.unfold_keys(&value)?];
        Ok(Some(gradients.map(DynTensor::untracked)))
    }
}

#[on_demand(unoptimized)]
impl Op<WithAux> for Attend {
    fn grad_fn_name(&self) -> &'static str {
        GRAD_FN
    }

    fn fast_path(&self, inputs: &[Arg<'_>]) -> Offer<WithAux> {
        let operands = Operands::of(inputs);
        let Some(folded) = Folded::new(operands, &self.scores) else { return Ok(None) };
        let offer = fast_path!(operands.query.device(), attention(&self.attention, &folded.operands))?;
        offer.map(|[output, log_sum_exp]| Ok((folded.unfold_queries(&output)?, Some(log_sum_exp)))).transpose()
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<WithAux> {
        Ok((self.output_in_blocks(Operands::of(inputs))?.array, None))
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer<WithAux> {
        // Dropout draws by position, and all examples are to get the same draws.
        if self.attention.dropout.is_some() || !batch.fits(inputs) {
            return Ok(None);
        }
        let op = &mut Self { scores: batch.in_front_of(&self.scores, inputs), drawn: None, ..*self };
        // Only the gradient's kernel reads the log-sum-exp, which has no axis for the examples.
        let outputs = batch.call_with_leading(inputs, true, &mut |inputs| Ok(vec![op.run_plain(inputs)?.0]))?;
        Ok(outputs.map(|mut outputs| (outputs.remove(0), None)))
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        self.has_mask = saver.inputs[3].tensor().is_some();
        (0..4).for_each(|input| saver.save_input(input));
        saver.save_results();
        saver.save_aux();
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let (inputs, results) = saved.split_at(3 + usize::from(self.has_mask));
        let operands = Operands { query: &inputs[0], key: &inputs[1], value: &inputs[2], mask: inputs.get(3) };
        // A kernel records nothing, and gives the mask no gradient.
        let fast = if is_grad_enabled() || sink.wants(3) { None } else { self.fast_gradients(operands, &g, results)? };
        let gradients = match fast {
            Some([query, key, value]) => [Some(query), Some(key), Some(value), None],
            None => self.gradients_in_blocks(operands, &g, [0, 1, 2, 3].map(|input| sink.wants(input)))?,
        };
        let mut gradients = gradients.into_iter().enumerate();
        gradients.try_for_each(|(input, gradient)| gradient.map_or(Ok(()), |gradient| sink.accumulate(input, gradient)))
    }
}
