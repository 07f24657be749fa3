//! GPT-2. Its sizes come from a config file, so they are names: they are told apart at compile time, and cancel when
//! the width is split into heads.

mod config;
mod generate;
mod load;

pub use config::Config;

use crate::Batch;
use tenshape::nn::{
    self, Activation, AttentionOptions, Dropout, Embedding, KvCache, LayerNorm, Linear, LossOptions, Module, init,
};
use tenshape::{Result, prelude::*};

dims!(
    /// The tokens of each sequence that go through the model together.
    Seq,
    /// The tokens that the model knows.
    Vocab,
    /// The attention heads of each block.
    Heads,
    /// The elements of each head.
    HeadWidth,
    pub(crate) Context,
    pub(crate) Inner,
);

/// Sequences of token numbers.
pub type Tokens = Tensor<shape![Batch, Seq], i64>;

/// One block's keys and values of the earlier tokens.
pub type Cache<T = f32> = KvCache<Batch, Heads, HeadWidth, T>;

type Width = dim![Heads * HeadWidth];
type QueryKeyValue = dim![3 * Width];
type Hidden<T> = Tensor<shape![Batch, Seq, Width], T>;

/// The standard deviation of the initial weights.
const INITIAL_STD: f64 = 0.02;

/// The language model, with the parameter names of Hugging Face's checkpoints.
#[derive(Module)]
pub struct Gpt2<T: Float = f32> {
    wte: Embedding<Vocab, Width, T>,
    wpe: Embedding<Context, Width, T>,
    drop: Dropout,
    h: Vec<Block<T>>,
    ln_f: LayerNorm<Width, T>,
    recomputes: bool,
}

impl<T: Float> Gpt2<T> {
    /// A model in training mode, initialised as GPT-2 was. It is an error if the config asks for something that GPT-2
    /// does not do.
    pub fn new(config: &Config) -> Result<Self> {
        config.check()?;
        Ok(Self {
            wte: embedding(Vocab(config.vocab_size), config.width()),
            wpe: embedding(Context(config.n_positions), config.width()),
            drop: Dropout::new(config.embd_pdrop),
            h: (0..config.n_layer).map(|_| Block::new(config)).collect(),
            ln_f: config.layer_norm(),
            recomputes: false,
        })
    }

    /// Sets whether the backward pass computes each block's activations again, which saves memory and changes no bit.
    pub fn set_recompute(&mut self, recomputes: bool) {
        self.recomputes = recomputes;
    }

    /// At each position, the logits of the token that comes next.
    pub fn forward(&self, tokens: &Tokens) -> Tensor<shape![Batch, Seq, Vocab], T> {
        self.hidden(tokens, None).linear(&self.wte.weight, None)
    }

    /// The mean cross-entropy of `targets`, which holds the token that comes after each of `tokens`.
    pub fn loss(&self, tokens: &Tokens, targets: &Tokens) -> Tensor<shape![]> {
        let logits = self.forward(tokens).flatten_dims(axes![Batch, Seq]);
        let targets = targets.flatten_dims(axes![Batch, Seq]);
        // The mean is taken in `f32`, since a `bf16` has under three digits.
        logits.cross_entropy_unreduced(&targets, None, LossOptions::new()).to_dtype::<f32>().mean()
    }

    /// Adds `tokens` to those in the caches, and gives the logits of the token that comes after them all.
    pub fn next_logits(&self, tokens: &Tokens, caches: &mut [Cache<T>]) -> Tensor<shape![Batch, Vocab], T> {
        slice!(self.hidden(tokens, Some(caches))[.., -1]).linear(&self.wte.weight, None)
    }

    /// An empty cache for each block.
    pub fn caches(&self) -> Vec<Cache<T>> {
        vec![Cache::new(); self.h.len()]
    }

    fn hidden(&self, tokens: &Tokens, mut caches: Option<&mut [Cache<T>]>) -> Hidden<T> {
        let (past, (_, seq)) = (caches.as_ref().map_or(0, |caches| caches[0].len()), tokens.shape());
        let mut x = self.drop.forward(&(self.wte.forward(tokens) + narrow!(self.wpe.weight, 0, past, seq)));
        for (layer, block) in self.h.iter().enumerate() {
            x = match &mut caches {
                Some(caches) => block.forward(x, Some(&mut caches[layer])),
                None if self.recomputes => nn::checkpoint(block, &x, |block, x| block.forward(x.clone(), None)),
                None => block.forward(x, None),
            };
        }
        self.ln_f.forward(&x)
    }
}

fn embedding<Rows: Dim, T: Float>(rows: Rows, width: Width) -> Embedding<Rows, Width, T> {
    let mut layer = nn::skip_init(|| Embedding::new(rows, width));
    init::normal_(&mut layer.weight, 0.0, INITIAL_STD);
    layer
}

fn linear<In: Dim, Out: Dim, T: Float>(inputs: In, outputs: Out, std: f64) -> Linear<In, Out, T> {
    let mut layer = nn::skip_init(|| Linear::new(inputs, outputs));
    init::normal_(&mut layer.weight, 0.0, std);
    init::zeros_(&mut layer.bias);
    layer
}

#[derive(Clone, Module)]
struct Block<T: Float> {
    ln_1: LayerNorm<Width, T>,
    attn: Attention<T>,
    ln_2: LayerNorm<Width, T>,
    mlp: Mlp<T>,
}

impl<T: Float> Block<T> {
    fn new(config: &Config) -> Self {
        let (width, inner) = (config.width(), config.inner());
        // Each block adds twice to the state, whose variance should not grow with the depth.
        let residual_std = INITIAL_STD / (2.0 * config.n_layer as f64).sqrt();
        let attn = Attention {
            c_attn: linear(width, dim![3 * width], INITIAL_STD),
            c_proj: linear(width, width, residual_std),
            attn_dropout: Dropout::new(config.attn_pdrop),
            resid_dropout: Dropout::new(config.resid_pdrop),
            heads: config.heads(),
        };
        let mlp = Mlp {
            c_fc: linear(width, inner, INITIAL_STD),
            c_proj: linear(inner, width, residual_std),
            dropout: Dropout::new(config.resid_pdrop),
        };
        Self { ln_1: config.layer_norm(), attn, ln_2: config.layer_norm(), mlp }
    }

    fn forward(&self, x: Hidden<T>, cache: Option<&mut Cache<T>>) -> Hidden<T> {
        let x = self.attn.forward(&self.ln_1.forward(&x), cache) + x;
        self.mlp.forward(&self.ln_2.forward(&x)) + x
    }
}

#[derive(Clone, Module)]
struct Attention<T: Float> {
    c_attn: Linear<Width, QueryKeyValue, T>,
    c_proj: Linear<Width, Width, T>,
    attn_dropout: Dropout,
    resid_dropout: Dropout,
    heads: (Heads, HeadWidth),
}

impl<T: Float> Attention<T> {
    fn forward(&self, x: &Hidden<T>, cache: Option<&mut Cache<T>>) -> Hidden<T> {
        let [query, key, value] = chunk!(self.c_attn.forward(x), 3, dim = QueryKeyValue)
            .map(|part| rearrange!(part, "b s (h d) -> b h s d", h = self.heads.0));
        let dropout = if self.attn_dropout.is_training() { self.attn_dropout.p() } else { 0.0 };
        let options = AttentionOptions::new().is_causal_from_end(true).dropout(dropout);
        let mixed = match cache {
            None => query.scaled_dot_product_attention(&key, &value, None, options),
            Some(cache) => {
                let (keys, values) = cache.append(&key, &value);
                query.scaled_dot_product_attention(&keys, &values, None, options)
            }
        };
        self.resid_dropout.forward(&self.c_proj.forward(&rearrange!(mixed, "b h s d -> b s (h d)")))
    }
}

#[derive(Clone, Module)]
struct Mlp<T: Float> {
    c_fc: Linear<Width, Inner, T>,
    c_proj: Linear<Inner, Width, T>,
    dropout: Dropout,
}

impl<T: Float> Mlp<T> {
    fn forward(&self, x: &Hidden<T>) -> Hidden<T> {
        self.dropout.forward(&self.c_proj.forward(&self.c_fc.forward_activated(x, Activation::GeluTanh)))
    }
}
