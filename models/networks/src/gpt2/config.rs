//! The settings in a checkpoint's `config.json`.

use super::{HeadWidth, Heads, Inner, Width};
use crate::invalid;
use serde::{Deserialize, Serialize};
use tenshape::{Result, nn::LayerNorm, prelude::*};

/// The fields of Hugging Face's `GPT2Config` that change the results. Those left out take the smallest GPT-2's values.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Config {
    /// The tokens that the model knows.
    pub vocab_size: usize,
    /// The longest sequence.
    pub n_positions: usize,
    /// The width of each token's state.
    pub n_embd: usize,
    /// The blocks.
    pub n_layer: usize,
    /// The attention heads in each block.
    pub n_head: usize,
    /// The width inside each block's MLP, if it is not four times `n_embd`.
    pub n_inner: Option<usize>,
    /// What layer normalisation adds to the variance.
    pub layer_norm_epsilon: f64,
    /// The token that separates texts.
    pub eos_token_id: i64,
    /// The dropout probability of the embeddings, in training.
    pub embd_pdrop: f64,
    /// The dropout probability of the attention weights, in training.
    pub attn_pdrop: f64,
    /// The dropout probability of what attention and the MLP add to the state, in training.
    pub resid_pdrop: f64,
    activation_function: String,
    scale_attn_weights: bool,
    scale_attn_by_inverse_layer_idx: bool,
    tie_word_embeddings: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            vocab_size: 50257,
            n_positions: 1024,
            n_embd: 768,
            n_layer: 12,
            n_head: 12,
            n_inner: None,
            layer_norm_epsilon: 1e-5,
            eos_token_id: 50256,
            embd_pdrop: 0.1,
            attn_pdrop: 0.1,
            resid_pdrop: 0.1,
            activation_function: "gelu_new".into(),
            scale_attn_weights: true,
            scale_attn_by_inverse_layer_idx: false,
            tie_word_embeddings: true,
        }
    }
}

impl Config {
    /// Sets all three dropout probabilities.
    #[must_use]
    pub fn with_dropout(self, p: f64) -> Self {
        Self { embd_pdrop: p, attn_pdrop: p, resid_pdrop: p, ..self }
    }

    /// The parameters of the matrices and the embeddings, which are nearly all. A float cannot overflow.
    pub fn matrix_parameters(&self) -> f64 {
        let [vocab, context, width, layers, inner] =
            [self.vocab_size, self.n_positions, self.n_embd, self.n_layer, self.inner().0].map(|size| size as f64);
        width * (vocab + context + layers * (4.0 * width + 2.0 * inner))
    }

    /// The floating-point operations of a forward and a backward pass, for each token of a sequence of `length`. It
    /// counts the matrix products, and the half of attention's scores that are not masked.
    pub fn training_flop_per_token(&self, length: usize) -> f64 {
        let [context, width, layers, length] =
            [self.n_positions, self.n_embd, self.n_layer, length].map(|size| size as f64);
        6.0 * (self.matrix_parameters() - context * width + layers * width * length)
    }

    /// Refuses the variants whose weights would load and then give wrong results.
    pub fn check(&self) -> Result<()> {
        let sizes = [self.vocab_size, self.n_positions, self.n_embd, self.n_layer, self.n_head, self.inner().0];
        let is_tanh_gelu = matches!(&*self.activation_function, "gelu_new" | "gelu_pytorch_tanh");
        let dropouts = [self.embd_pdrop, self.attn_pdrop, self.resid_pdrop];
        let rules = [
            (!sizes.contains(&0), "no size may be 0"),
            (self.n_embd.is_multiple_of(self.n_head), "n_embd must be a multiple of n_head"),
            (dropouts.iter().all(|p| (0.0..=1.0).contains(p)), "each dropout probability must be from 0 to 1"),
            (is_tanh_gelu, "activation_function must be \"gelu_new\""),
            (self.scale_attn_weights, "scale_attn_weights must be true"),
            (!self.scale_attn_by_inverse_layer_idx, "scale_attn_by_inverse_layer_idx must be false"),
            (self.tie_word_embeddings, "tie_word_embeddings must be true"),
        ];
        let broken = Vec::from_iter(rules.into_iter().filter(|(holds, _)| !holds).map(|(_, rule)| rule));
        if broken.is_empty() { Ok(()) } else { invalid(format!("in a GPT-2 config, {}", broken.join(", and "))) }
    }

    /// Refuses sizes far beyond those of a file of weights, since building that model could exhaust memory.
    pub(super) fn check_could_fit(&self, file_bytes: u64) -> Result<()> {
        /// A model of this many bytes is built anyway, so that the error can list the tensors that do not fit.
        const HARMLESS_BYTES: f64 = 3e8;
        /// About what a block takes besides its weights.
        const BLOCK_BYTES: f64 = 4096.0;
        let (weights, layers) = (self.matrix_parameters(), self.n_layer as f64);
        // A weight takes at least 2 bytes in a file.
        if 2.0 * weights + BLOCK_BYTES * layers > HARMLESS_BYTES + file_bytes as f64 {
            return invalid(format!(
                "the config asks for {weights:.1e} weights in {layers} layers, and the file has only {file_bytes} bytes"
            ));
        }
        Ok(())
    }

    pub(super) fn heads(&self) -> shape![Heads, HeadWidth] {
        (Heads(self.n_head), HeadWidth(self.n_embd / self.n_head))
    }

    pub(super) fn width(&self) -> Width {
        let (heads, head_width) = self.heads();
        heads * head_width
    }

    pub(super) fn inner(&self) -> Inner {
        Inner(self.n_inner.unwrap_or(self.n_embd.saturating_mul(4)))
    }

    pub(super) fn layer_norm<T: Float>(&self) -> LayerNorm<Width, T> {
        LayerNorm::new(self.width()).eps(self.layer_norm_epsilon)
    }
}
