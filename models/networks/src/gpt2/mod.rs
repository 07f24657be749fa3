//! GPT-2. Its sizes come from a config file, so they are names: they are told apart at compile time, and cancel when
//! the width is split into heads.

mod cache;
mod config;
mod generate;
mod load;

pub use cache::Cache;
pub use config::Config;
pub use generate::Sampling;

use crate::Batch;
use cache::LayerCache;
use tenshape::nn::{AttentionOptions, Embedding, LayerNorm, Linear, Module};
use tenshape::{Result, prelude::*};

dims!(
    /// The tokens of each sequence that go through the model together.
    Seq,
    /// The tokens that the model knows.
    Vocab,
    pub(crate) Context,
    pub(crate) Heads,
    pub(crate) HeadWidth,
    pub(crate) Inner,
);

/// Sequences of token numbers.
pub type Tokens = Tensor<shape![Batch, Seq], i64>;

type Width = dim![Heads * HeadWidth];
type Hidden = Tensor<shape![Batch, Seq, Width]>;
/// Which of the tokens so far each new token may attend to.
type Mask = Tensor<shape![Seq, usize], bool>;

/// The language model, with the parameter names of Hugging Face's checkpoints.
#[derive(Module)]
pub struct Gpt2 {
    wte: Embedding<Vocab, Width>,
    wpe: Embedding<Context, Width>,
    h: Vec<Block>,
    ln_f: LayerNorm<Width>,
}

impl Gpt2 {
    /// A model with random weights. It is an error if the config asks for something that GPT-2 does not do.
    pub fn new(config: &Config) -> Result<Self> {
        config.check()?;
        Ok(Self {
            wte: Embedding::new(Vocab(config.vocab_size), config.width()),
            wpe: Embedding::new(Context(config.n_positions), config.width()),
            h: (0..config.n_layer).map(|_| Block::new(config)).collect(),
            ln_f: config.layer_norm(),
        })
    }

    /// At each position, the logits of the token that comes next.
    pub fn forward(&self, tokens: &Tokens) -> Tensor<shape![Batch, Seq, Vocab]> {
        let (batch, Seq(length)) = tokens.shape();
        self.hidden(tokens, &mut self.cache(batch, length)).linear(&self.wte.weight, None)
    }

    /// Adds `tokens` to those in the cache, and gives the logits of the token that comes after them all.
    pub fn next_logits(&self, tokens: &Tokens, cache: &mut Cache) -> Tensor<shape![Batch, Vocab]> {
        slice!(self.hidden(tokens, cache)[.., -1]).linear(&self.wte.weight, None)
    }

    /// An empty cache with room for `capacity` tokens of each sequence.
    pub fn cache(&self, batch: Batch, capacity: usize) -> Cache {
        let device = self.wte.weight.device();
        Cache::new(self.h.iter().map(|block| LayerCache::new(batch, block.attn.heads, capacity, device)).collect())
    }

    fn hidden(&self, tokens: &Tokens, cache: &mut Cache) -> Hidden {
        let (past, (_, seq), device) = (cache.length(), tokens.shape(), tokens.device());
        let mask = ones![seq, past + seq.0, dtype = bool, device = device].tril(past as isize);
        let mut x = self.wte.forward(tokens) + narrow!(self.wpe.weight, 0, past, seq);
        for (block, cache) in self.h.iter().zip(cache.layers()) {
            x = block.forward(x, &mask, cache);
        }
        self.ln_f.forward(&x)
    }
}

#[derive(Module)]
struct Block {
    ln_1: LayerNorm<Width>,
    attn: Attention,
    ln_2: LayerNorm<Width>,
    mlp: Mlp,
}

impl Block {
    fn new(config: &Config) -> Self {
        let (width, inner) = (config.width(), config.inner());
        let attn = Attention {
            c_attn: Linear::new(width, size![3 * width].0),
            c_proj: Linear::new(width, width),
            heads: config.heads(),
        };
        let mlp = Mlp { c_fc: Linear::new(width, inner), c_proj: Linear::new(inner, width) };
        Self { ln_1: config.layer_norm(), attn, ln_2: config.layer_norm(), mlp }
    }

    fn forward(&self, x: Hidden, mask: &Mask, cache: &mut LayerCache) -> Hidden {
        let x = self.attn.forward(&self.ln_1.forward(&x), mask, cache) + x;
        self.mlp.forward(&self.ln_2.forward(&x)) + x
    }
}

#[derive(Module)]
struct Attention {
    c_attn: Linear<Width, dim![3 * Width]>,
    c_proj: Linear<Width, Width>,
    heads: shape![Heads, HeadWidth],
}

impl Attention {
    fn forward(&self, x: &Hidden, mask: &Mask, cache: &mut LayerCache) -> Hidden {
        let [query, key, value] = chunk!(self.c_attn.forward(x), 3, dim = -1)
            .map(|part| rearrange!(part, "b s (h d) -> b h s d", h = self.heads.0));
        let (keys, values) = cache.append(&key, &value);
        let mixed = query.scaled_dot_product_attention(&keys, &values, Some(mask), AttentionOptions::new());
        self.c_proj.forward(&rearrange!(mixed, "b h s d -> b s (h d)"))
    }
}

#[derive(Module)]
struct Mlp {
    c_fc: Linear<Width, Inner>,
    c_proj: Linear<Inner, Width>,
}

impl Mlp {
    fn forward(&self, x: &Hidden) -> Hidden {
        self.c_proj.forward(&self.c_fc.forward(x).gelu_tanh())
    }
}
