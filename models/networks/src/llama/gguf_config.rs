//! The settings in a GGUF file's metadata.

use super::config::{Config, class_of, yarn};
use super::rotary::{RotaryConfig, Scaling};
use super::settings::Settings;
use crate::invalid;
use serde_json::{Map, Value};
use tenshape::{Result, io::Gguf, prelude::*};

/// The tensor that holds what each rotary frequency is divided by.
pub(super) const ROPE_FACTORS: &str = "rope_freqs.weight";

impl Config {
    /// Reads the keys of the file's architecture, and refuses as [`from_json`](Self::from_json) does. Such a file tells
    /// its biases and ties by the tensors that it has.
    pub fn from_gguf(file: &Gguf) -> Result<Self> {
        let family: &str = file.require("general.architecture")?;
        class_of(family)?;
        if let Some(count @ 2..) = file.get::<usize>("split.count")? {
            return invalid(format!("the model is split into {count} files: join them with llama-gguf-split --merge"));
        }
        let mut settings = settings_of(file, format!("{family}."))?;
        let has = |tensor: &str| file.size(tensor).is_ok();

        let hidden_size = settings.size("embedding_length", None)?;
        let num_attention_heads = settings.size("attention.head_count", None)?;
        let head_dim = settings.size("attention.key_length", Some(hidden_size / num_attention_heads))?;
        let context = settings.size("context_length", None)?;
        let config = Self {
            vocab_size: settings.size("vocab_size", file.size("token_embd.weight")?.first().copied())?,
            max_position_embeddings: context,
            hidden_size,
            intermediate_size: settings.size("feed_forward_length", None)?,
            num_hidden_layers: settings.size("block_count", None)?,
            num_attention_heads,
            num_key_value_heads: settings.size("attention.head_count_kv", Some(num_attention_heads))?,
            head_dim,
            rms_norm_eps: settings.positive("attention.layer_norm_rms_epsilon", None)?,
            tie_word_embeddings: !has("output.weight"),
            qkv_bias: has("blk.0.attn_q.bias") || family == "qwen2",
            output_bias: has("blk.0.attn_output.bias"),
            mlp_bias: has("blk.0.ffn_up.bias"),
            qk_norm: family == "qwen3",
            rotary: RotaryConfig {
                theta: settings.positive("rope.freq_base", Some(10_000.0))?,
                scaling: with_stored_factors(scaling(&mut settings, context)?, file, head_dim / 2)?,
                // The converter reorders the rows of a Llama's queries and keys to make each pair neighbours.
                is_interleaved: family == "llama",
            },
        };
        settings.expect("attention.value_length", head_dim)?;
        settings.expect("rope.dimension_count", head_dim)?;
        settings.expect("attention.causal", true)?;
        settings.expect("rope.scaling.attn_factor", 1)?;
        for key in ["expert_count", "expert_used_count", "pooling_type"] {
            settings.expect(key, 0)?;
        }
        // Older converters wrote these, and they have no effect in these architectures.
        settings.ignore(|key| matches!(key, "rope.scaling.finetuned" | "tensor_data_layout" | "use_parallel_residual"));
        settings.finish()?;
        config.checked()
    }
}

/// The metadata whose keys start with `prefix`, named without it.
fn settings_of(file: &Gguf, prefix: String) -> Result<Settings> {
    let mut values = Map::new();
    for key in file.keys().filter(|key| key.starts_with(&prefix)) {
        let value = (file.require::<u64>(key).map(Value::from))
            .or_else(|_| file.require::<f64>(key).map(Value::from))
            .or_else(|_| file.require::<bool>(key).map(Value::from))
            .or_else(|_| file.require::<&str>(key).map(Value::from));
        match value {
            Ok(value) if !value.is_null() => values.insert(key[prefix.len()..].to_owned(), value),
            _ => return invalid(format!("the setting {key} is not one finite number, flag or word")),
        };
    }
    Ok(Settings::new(prefix, values))
}

fn scaling(settings: &mut Settings, context: usize) -> Result<Scaling> {
    let kind = settings.get("rope.scaling.type", Some("linear".to_owned()))?;
    let older_factor = settings.positive("rope.scale_linear", Some(1.0))?;
    let factor = settings.positive("rope.scaling.factor", Some(older_factor))?;
    let original = settings.positive("rope.scaling.original_context_length", Some(context as f64))?;
    match &*kind {
        "linear" if factor != 1.0 => Ok(Scaling::Linear { factor }),
        "linear" | "none" => Ok(Scaling::None),
        "yarn" => {
            let keys =
                ["beta_slow", "beta_fast", "truncate", "attn_factor"].map(|key| format!("rope.scaling.yarn_{key}"));
            yarn(settings, factor, original, keys.each_ref().map(String::as_str))
        }
        _ => settings.refuse("rope.scaling.type", kind, "none, linear or yarn"),
    }
}

fn with_stored_factors(scaling: Scaling, file: &Gguf, pairs: usize) -> Result<Scaling> {
    let Ok(size) = file.size(ROPE_FACTORS) else { return Ok(scaling) };
    if scaling != Scaling::None {
        return invalid(format!("the tensor {ROPE_FACTORS} together with a rope.scaling.type is not supported"));
    }
    if size != [pairs] {
        return invalid(format!("the tensor {ROPE_FACTORS} is {size:?}, but a head has {pairs} pairs"));
    }
    let factors = file.load::<shape![usize]>(ROPE_FACTORS)?.to_vec();
    match factors.iter().find(|&&factor| !(factor > 0.0 && factor.is_normal())) {
        Some(factor) => invalid(format!("the tensor {ROPE_FACTORS} has the factor {factor}, which is not positive")),
        None => Ok(Scaling::PerPair { factors }),
    }
}
