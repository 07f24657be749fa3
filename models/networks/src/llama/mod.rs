//! The Llama and Qwen families of language models. This file is the whole of the arithmetic.
//!
//! The sizes come from a config, so they are names: a wrong one is a compile error, and `Heads * HeadWidth` cancels
//! when it is split into heads. Weights stay as their file has them, quantised or not, and activations are `f32`.

mod config;
mod gguf_config;
mod load;
mod rotary;
mod session;
mod settings;
mod weights;

pub use config::Config;
pub use session::Session;

use crate::Batch;
use rotary::{Angles, Rotary};
use tenshape::nn::{AttentionOptions, KvCache, Module, RmsNorm};
use tenshape::prelude::*;
use tenshape::quantized::{QuantizedLinear, QuantizedMatrix};

dims!(
    /// The tokens of each sequence that go through the model together.
    Seq,
    /// The tokens that the model knows.
    Vocab,
    /// The elements of each token's state.
    Width,
    /// The heads of the keys and values, each of which serves several heads of the queries.
    KeyHeads,
    /// The elements of each head.
    HeadWidth,
    pub(crate) Heads,
    pub(crate) Inner,
);

/// Sequences of token numbers.
pub type Tokens = Tensor<shape![Batch, Seq], i64>;
/// The state of each token.
pub type Hidden = Tensor<shape![Batch, Seq, Width]>;
/// One layer's keys and values of the earlier tokens.
pub type Cache = KvCache<Batch, KeyHeads, HeadWidth>;

/// The language model. [`Session`] generates text with it.
#[derive(Module)]
pub struct Llama {
    embed_tokens: QuantizedMatrix<Vocab, Width>,
    layers: Vec<Layer>,
    norm: RmsNorm<Width>,
    /// `None` if it is tied to the embedding.
    lm_head: Option<QuantizedMatrix<Vocab, Width>>,
    rotary: Rotary,
    #[module(skip)]
    config: Config,
}

impl Llama {
    /// An empty cache for each layer.
    pub fn caches(&self) -> Vec<Cache> {
        vec![Cache::new(); self.layers.len()]
    }

    /// Adds `tokens` to those in the caches, and gives their states after the last layer.
    pub fn forward(&self, tokens: &Tokens, caches: &mut [Cache]) -> Hidden {
        assert_eq!(caches.len(), self.layers.len(), "each layer needs a cache");
        let (_, seq) = tokens.shape();
        let angles = self.rotary.angles(caches[0].len(), seq);
        let mut x = self.embed_tokens.embedding(tokens);
        for (layer, cache) in self.layers.iter().zip(caches) {
            x += layer.self_attn.forward(&layer.input_layernorm.forward(&x), &angles, cache);
            x += layer.mlp.forward(&layer.post_attention_layernorm.forward(&x));
        }
        x
    }

    /// For each state, the logits of the token that comes next.
    pub fn logits(&self, x: &Hidden) -> Tensor<shape![Batch, Seq, Vocab]> {
        self.lm_head.as_ref().unwrap_or(&self.embed_tokens).linear(&self.norm.forward(x), None)
    }
}

#[derive(Module)]
struct Layer {
    input_layernorm: RmsNorm<Width>,
    self_attn: Attention,
    post_attention_layernorm: RmsNorm<Width>,
    mlp: Mlp,
}

#[derive(Module)]
struct Attention {
    q_proj: QuantizedLinear<Width, dim![Heads * HeadWidth]>,
    k_proj: QuantizedLinear<Width, dim![KeyHeads * HeadWidth]>,
    v_proj: QuantizedLinear<Width, dim![KeyHeads * HeadWidth]>,
    o_proj: QuantizedLinear<dim![Heads * HeadWidth], Width>,
    /// Qwen3 normalises each head of the queries and of the keys.
    q_norm: Option<RmsNorm<HeadWidth>>,
    k_norm: Option<RmsNorm<HeadWidth>>,
    head_width: HeadWidth,
}

impl Attention {
    fn forward(&self, x: &Hidden, angles: &Angles, cache: &mut Cache) -> Hidden {
        let mut query = rearrange!(self.q_proj.forward(x), "b s (h d) -> b h s d", d = self.head_width);
        let mut key = rearrange!(self.k_proj.forward(x), "b s (h d) -> b h s d", d = self.head_width);
        let value = rearrange!(self.v_proj.forward(x), "b s (h d) -> b h s d", d = self.head_width);
        if let (Some(q_norm), Some(k_norm)) = (&self.q_norm, &self.k_norm) {
            (query, key) = (q_norm.forward(&query), k_norm.forward(&key));
        }
        (query, key) = (angles.turn(&query), angles.turn(&key));
        let (keys, values) = cache.append(&key, &value);
        let mixed =
            query.grouped_query_attention(&keys, &values, None, AttentionOptions::new().is_causal_from_end(true));
        self.o_proj.forward(&rearrange!(mixed, "b h s d -> b s (h d)"))
    }
}

#[derive(Module)]
struct Mlp {
    gate_proj: QuantizedLinear<Width, Inner>,
    up_proj: QuantizedLinear<Width, Inner>,
    down_proj: QuantizedLinear<Inner, Width>,
}

impl Mlp {
    fn forward(&self, x: &Hidden) -> Hidden {
        let gate = self.gate_proj.forward(x).silu();
        self.down_proj.forward(&(gate * self.up_proj.forward(x)))
    }
}
