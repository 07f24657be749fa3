//! The rotary embedding of positions.

use crate::{
    DType, Device, DynTensor, Float, Result, Shape, Tensor,
    catch::require,
    dyn_tensor::in_op,
    error::{bail, ensure},
    nn::{Buffer, Module},
};
use tenshape_macros::on_demand;

/// Encodes positions by turning the queries and the keys of attention (RoPE), as Llama does. It has no parameters, and
/// one layer can serve every block of a model.
///
/// ```
/// use tenshape::{nn::RotaryEmbedding, prelude::*};
///
/// let rotary = RotaryEmbedding::new(64, 2048, 10_000.0);
/// let keys = randn![1, 4, 10, 64];
/// let turned = rotary.forward(&keys, 0);
/// // With nine tokens in a cache, the next has position 9.
/// assert_eq!(rotary.forward(&slice!(keys[.., .., 9..]), 9), slice!(turned[.., .., 9..]));
/// ```
#[derive(Clone, Debug, Module)]
#[module(crate = crate, layer)]
pub struct RotaryEmbedding {
    /// The cosine of each pair's angle at each position: `[max_seq_len, dim / 2]`. It moves with the model, and is not
    /// saved. For frequencies of your own, set it and `sin`.
    pub cos: Buffer<(usize, usize)>,
    /// The sines of the same angles.
    pub sin: Buffer<(usize, usize)>,
    interleaved: bool,
}

#[on_demand]
impl RotaryEmbedding {
    /// Turns the first `dim` elements of each head, at positions below `max_seq_len`. From one position to the next,
    /// pair `i` turns by `base^(-2i / dim)`. It is the elements `i` and `dim / 2 + i`, as in Hugging Face's models.
    ///
    /// It panics if `dim` is odd, or `base` is not positive.
    #[track_caller]
    pub fn new(dim: usize, max_seq_len: usize, base: f64) -> Self {
        require!(dim.is_multiple_of(2), Shape, "RotaryEmbedding: a dim of {dim} does not divide into pairs");
        require!(base > 0.0, Value, "RotaryEmbedding: the base must be above 0, not {base}");
        // An `f32` would hold the angle at position 100,000 only to a hundredth of a radian.
        let count = |end: usize| DynTensor::arange(0, end, 1, DType::F64, Device::Cpu);
        let angles = || count(max_seq_len)?.outer(&(count(dim / 2)? * (-2.0 * base.ln() / dim as f64))?.exp()?);
        let angles: Tensor<(usize, usize), f64> = Tensor::verified("RotaryEmbedding", angles());
        let [cos, sin] = [angles.cos(), angles.sin()].map(|table| Buffer::non_persistent(table.to_dtype()));
        Self { cos, sin, interleaved: false }
    }

    /// Pairs the elements `2i` and `2i + 1`, as GPT-J and Meta's own Llama code do.
    #[must_use]
    pub fn interleaved(self) -> Self {
        Self { interleaved: true, ..self }
    }

    /// Turns `x`, which is `[.., length, head_dim]`, for the positions from `offset` on. That is the length of the
    /// cache if there is one, and otherwise 0.
    ///
    /// For other positions, pass their rows of `cos` and `sin` to [`rotary_embedding`](Tensor::rotary_embedding).
    #[track_caller]
    pub fn forward<S: Shape, T: Float>(&self, x: &Tensor<S, T>, offset: usize) -> Tensor<S, T> {
        Tensor::from_op(in_op("RotaryEmbedding", &[x.as_dyn()], || self.turn(x.as_dyn(), offset)))
    }

    fn turn(&self, x: &DynTensor, offset: usize) -> Result<DynTensor> {
        let &[.., length, _] = x.size() else { bail!(Shape, "the input must be `[.., length, head_dim]`") };
        let (cos, sin) = (self.cos.get().into_dyn(), self.sin.get().into_dyn());
        let max_seq_len = cos.size()[0];
        let fits = offset.saturating_add(length) <= max_seq_len;
        ensure!(fits, Index, "{length} positions from {offset} on do not fit in the `max_seq_len` of {max_seq_len}");
        let rows = |table: &DynTensor| table.narrow(0, offset as isize, length);
        x.rotary_embedding(&rows(&cos)?, &rows(&sin)?, self.interleaved)
    }
}
