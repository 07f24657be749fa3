//! Builds the model from a checkpoint.

use super::rotary::Rotary;
use super::weights::{File, Weights};
use super::{Attention, Config, HeadWidth, Heads, Inner, KeyHeads, Layer, Llama, Mlp, Vocab, Width};
use std::path::Path;
use tenshape::io::{Archive, Gguf};
use tenshape::{Result, nn::Module, prelude::*};

impl Llama {
    /// The model in a `model.safetensors`, or in the shards that a `model.safetensors.index.json` lists.
    ///
    /// A tensor that is missing, extra or not of the config's sizes is an error that names it.
    pub fn load(config: &Config, weights: &Path, device: Device) -> Result<Self> {
        Self::from_file(config.clone(), File::Safetensors(&Archive::open_safetensors(weights)?), device)
    }

    /// The model in a GGUF file. On the CPU its weights stay in the file, which is mapped into memory.
    pub fn from_gguf(file: &Gguf, device: Device) -> Result<Self> {
        Self::from_file(Config::from_gguf(file)?, File::Gguf(file), device)
    }

    /// The sizes and options that it was built with.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The memory that its weights take.
    pub fn weight_bytes(&self) -> usize {
        self.state_dict().values().map(|tensor| tensor.numel() * tensor.dtype().itemsize()).sum()
    }

    fn from_file(config: Config, file: File<'_>, device: Device) -> Result<Self> {
        let mut weights = Weights::new(file);
        let (vocab, width) = (Vocab(config.vocab_size), Width(config.hidden_size));
        let norm = weights.norm("model.norm", width, config.rms_norm_eps)?;
        let embed_tokens = weights.matrix("model.embed_tokens", (vocab, width))?;
        // Some tied models store the matrix twice. As in transformers, a second one that differs is used.
        let has_head = !config.tie_word_embeddings || weights.has("lm_head");
        let lm_head = has_head.then(|| weights.matrix("lm_head", (vocab, width))).transpose()?;
        let lm_head = lm_head.filter(|head| !config.tie_word_embeddings || head.to_dyn() != embed_tokens.to_dyn());
        let layers = (0..config.num_hidden_layers).map(|number| Layer::load(&config, &mut weights, number));
        let layers = layers.collect::<Result<_>>()?;
        weights.finish()?;

        let rotary = Rotary::new(&config.rotary, HeadWidth(config.head_dim))?;
        let mut model = Self { embed_tokens, layers, norm, lm_head, rotary, config };
        model.to(device)?;
        Ok(model)
    }
}

impl Layer {
    fn load(config: &Config, weights: &mut Weights<'_>, number: usize) -> Result<Self> {
        let &Config { rms_norm_eps: eps, qkv_bias, output_bias, mlp_bias, qk_norm, .. } = config;
        let (width, inner) = (Width(config.hidden_size), Inner(config.intermediate_size));
        let head_width = HeadWidth(config.head_dim);
        let queries = Heads(config.num_attention_heads) * head_width;
        let keys = KeyHeads(config.num_key_value_heads) * head_width;
        let name = |part: &str| format!("model.layers.{number}.{part}");
        Ok(Self {
            input_layernorm: weights.norm(&name("input_layernorm"), width, eps)?,
            self_attn: Attention {
                q_proj: weights.linear(&name("self_attn.q_proj"), (width, queries), qkv_bias)?,
                k_proj: weights.linear(&name("self_attn.k_proj"), (width, keys), qkv_bias)?,
                v_proj: weights.linear(&name("self_attn.v_proj"), (width, keys), qkv_bias)?,
                o_proj: weights.linear(&name("self_attn.o_proj"), (queries, width), output_bias)?,
                q_norm: qk_norm.then(|| weights.norm(&name("self_attn.q_norm"), head_width, eps)).transpose()?,
                k_norm: qk_norm.then(|| weights.norm(&name("self_attn.k_norm"), head_width, eps)).transpose()?,
                head_width,
            },
            post_attention_layernorm: weights.norm(&name("post_attention_layernorm"), width, eps)?,
            mlp: Mlp {
                gate_proj: weights.linear(&name("mlp.gate_proj"), (width, inner), mlp_bias)?,
                up_proj: weights.linear(&name("mlp.up_proj"), (width, inner), mlp_bias)?,
                down_proj: weights.linear(&name("mlp.down_proj"), (inner, width), mlp_bias)?,
            },
        })
    }
}
