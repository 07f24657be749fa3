//! The settings in a checkpoint's `config.json`.

use super::rotary::{RotaryConfig, Scaling};
use super::settings::Settings;
use crate::invalid;
use serde_json::{Map, Value};
use tenshape::Result;

/// Each `model_type`, which is also its architecture in a GGUF file, and its class in transformers.
const FAMILIES: [(&str, &str); 3] =
    [("llama", "LlamaForCausalLM"), ("qwen2", "Qwen2ForCausalLM"), ("qwen3", "Qwen3ForCausalLM")];

/// Keys that real configs carry, and that have no effect on the logits. They tell where the model came from, how it was
/// trained, and how transformers should run it and sample from it.
const WITHOUT_EFFECT: &str = "
    dtype torch_dtype transformers_version transformers.js_config is_llama_config model_name name_or_path
    unsloth_fixed unsloth_version max_length max_seq_len max_sequence_length seq_length model_max_length
    attention_dropout initializer_range pretraining_tp gradient_checkpointing
    attn_implementation use_flash_attn use_cache cache_implementation chunk_size_feed_forward torchscript use_bfloat16
    tf_legacy_loss output_attentions output_hidden_states output_past return_dict is_decoder tokenizer_class prefix
    id2label label2id num_labels problem_type finetuning_task task_specific_params
    do_sample temperature top_k top_p typical_p repetition_penalty length_penalty diversity_penalty min_length
    num_beams num_beam_groups num_return_sequences early_stopping no_repeat_ngram_size encoder_no_repeat_ngram_size
    bad_words_ids suppress_tokens begin_suppress_tokens exponential_decay_length_penalty remove_invalid_values
    output_scores return_dict_in_generate";

/// Options that this model has only turned off.
const SWITCHED_OFF: [&str; 7] = [
    "add_cross_attention",
    "bias",
    "is_encoder_decoder",
    "rope_interleaved",
    "tie_encoder_decoder",
    "use_mrope",
    "use_bidirectional_attention",
];

/// The sizes and options of a model, with the names that transformers gives them.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// The tokens that the model knows.
    pub vocab_size: usize,
    /// The longest sequence.
    pub max_position_embeddings: usize,
    pub(super) hidden_size: usize,
    pub(super) intermediate_size: usize,
    pub(super) num_hidden_layers: usize,
    pub(super) num_attention_heads: usize,
    pub(super) num_key_value_heads: usize,
    pub(super) head_dim: usize,
    pub(super) rms_norm_eps: f64,
    pub(super) tie_word_embeddings: bool,
    pub(super) qkv_bias: bool,
    pub(super) output_bias: bool,
    pub(super) mlp_bias: bool,
    pub(super) qk_norm: bool,
    pub(super) rotary: RotaryConfig,
}

impl Config {
    /// Reads a `config.json`. An architecture, an option or a value that the model does not implement is an error that
    /// names it.
    pub fn from_json(json: &Value) -> Result<Self> {
        let Some(object) = json.as_object() else { return invalid("the config is not a JSON object") };
        let mut settings = Settings::new("", object.clone());
        let family: String = settings.get("model_type", None)?;
        settings.expect("architectures", [class_of(&family)?])?;
        let (is_llama, is_qwen2, is_qwen3) = (family == "llama", family == "qwen2", family == "qwen3");

        let hidden_size = settings.size("hidden_size", None)?;
        let num_attention_heads = settings.size("num_attention_heads", None)?;
        let num_hidden_layers = settings.size("num_hidden_layers", None)?;
        let context = settings.size("max_position_embeddings", Some(if is_llama { 2048 } else { 32768 }))?;
        let attention_bias = !is_qwen2 && settings.get("attention_bias", Some(false))?;
        let config = Self {
            vocab_size: settings.size("vocab_size", None)?,
            max_position_embeddings: context,
            hidden_size,
            intermediate_size: settings.size("intermediate_size", None)?,
            num_hidden_layers,
            num_attention_heads,
            num_key_value_heads: settings.size("num_key_value_heads", Some(num_attention_heads))?,
            head_dim: settings
                .size("head_dim", Some(if is_qwen3 { 128 } else { hidden_size / num_attention_heads }))?,
            rms_norm_eps: settings.positive("rms_norm_eps", Some(1e-6))?,
            tie_word_embeddings: settings.get("tie_word_embeddings", Some(false))?,
            qkv_bias: attention_bias || is_qwen2,
            output_bias: attention_bias,
            mlp_bias: is_llama && settings.get("mlp_bias", Some(false))?,
            qk_norm: is_qwen3,
            rotary: rotary(&mut settings, context)?,
        };
        if !is_llama {
            ignore_unused_window(&mut settings, num_hidden_layers)?;
        }
        refuse_the_rest(settings)?;
        config.checked()
    }

    /// Checks the sizes against each other.
    pub(super) fn checked(mut self) -> Result<Self> {
        let Self { num_attention_heads: heads, num_key_value_heads: key_heads, head_dim, .. } = self;
        if !heads.is_multiple_of(key_heads) {
            return invalid(format!("{heads} attention heads cannot share {key_heads} key-value heads evenly"));
        }
        if !head_dim.is_multiple_of(2) {
            return invalid(format!("the rotary embedding cannot split a head of {head_dim} elements into pairs"));
        }
        // Qwen tells its users to add YaRN to a config, and to leave the context as it is.
        if let Scaling::Yarn { factor, original, .. } = self.rotary.scaling {
            self.max_position_embeddings = self.max_position_embeddings.max((factor * original) as usize);
        }
        Ok(self)
    }
}

/// The class in transformers of a family that the model serves.
pub(super) fn class_of(family: &str) -> Result<&'static str> {
    match FAMILIES.iter().find(|(name, _)| *name == family) {
        Some((_, class)) => Ok(class),
        None => invalid(format!("the architecture {family:?} is not supported: only llama, qwen2 and qwen3 are")),
    }
}

/// Qwen's configs describe a sliding window, which its models do not use.
fn ignore_unused_window(settings: &mut Settings, layers: usize) -> Result<()> {
    let first_sliding_layer = settings.get("max_window_layers", Some(28))?;
    if first_sliding_layer < layers {
        settings.expect("use_sliding_window", false)?;
    }
    settings.ignore(|key| matches!(key, "sliding_window" | "use_sliding_window"));
    Ok(())
}

fn refuse_the_rest(mut settings: Settings) -> Result<()> {
    if let Some(quantization) = settings.optional::<Value>("quantization_config")? {
        let method = &quantization["quant_method"];
        return invalid(format!("the quantization_config of method {method} is not supported: use a GGUF file"));
    }
    let layer_types: Vec<String> = settings.get("layer_types", Some(Vec::new()))?;
    if let Some(other) = layer_types.iter().find(|kind| *kind != "full_attention") {
        return settings.refuse("layer_types", other, "full_attention");
    }
    settings.expect("hidden_act", "silu")?;
    settings.expect("is_causal", true)?;
    settings.expect("pruned_heads", Map::new())?;
    settings.expect("partial_rotary_factor", 1)?;
    // These are left if the family has no such option.
    for key in SWITCHED_OFF.into_iter().chain(["attention_bias", "mlp_bias"]) {
        settings.expect(key, false)?;
    }
    // A leading underscore marks transformers' own notes.
    settings.ignore(|key| {
        key.starts_with('_')
            || key.ends_with("_token_id")
            || WITHOUT_EFFECT.split_whitespace().any(|other| other == key)
    });
    settings.finish()
}

/// Reads `rope_theta` and `rope_scaling`, or the `rope_parameters` that hold both since transformers 5.
fn rotary(settings: &mut Settings, context: usize) -> Result<RotaryConfig> {
    let theta = settings.positive("rope_theta", Some(10_000.0))?;
    let mut rope = match (settings.optional("rope_scaling")?, settings.optional("rope_parameters")?) {
        (Some(old), Some(new)) if old != new => {
            return invalid("the settings rope_scaling and rope_parameters differ: keep only one, with its rope_theta");
        }
        (Some(old), _) => Settings::new("rope_scaling.", old),
        (None, new) => Settings::new("rope_parameters.", new.unwrap_or_default()),
    };
    let theta = rope.positive("rope_theta", Some(theta))?;
    let older_kind = rope.get("type", Some("default".to_owned()))?;
    let kind = rope.get("rope_type", Some(older_kind))?;
    let original = |rope: &mut Settings| rope.positive("original_max_position_embeddings", Some(context as f64));
    let scaling = match &*kind {
        "default" => Scaling::None,
        "linear" => Scaling::Linear { factor: rope.positive("factor", None)? },
        "llama3" => {
            let (low, high) = (rope.positive("low_freq_factor", None)?, rope.positive("high_freq_factor", None)?);
            if high <= low {
                return rope.refuse("high_freq_factor", high, "one above low_freq_factor");
            }
            Scaling::Llama3 { factor: rope.positive("factor", None)?, original: original(&mut rope)?, low, high }
        }
        "yarn" => {
            let (factor, original) = (rope.positive("factor", None)?, original(&mut rope)?);
            yarn(&mut rope, factor, original, ["beta_slow", "beta_fast", "truncate", "attention_factor"])?
        }
        _ => return rope.refuse("rope_type", kind, "default, linear, llama3 or yarn"),
    };
    rope.expect("partial_rotary_factor", 1)?;
    rope.finish()?;
    Ok(RotaryConfig { theta, scaling, is_interleaved: false })
}

/// Reads YaRN's optional settings, from these keys.
pub(super) fn yarn(settings: &mut Settings, factor: f64, original: f64, keys: [&str; 4]) -> Result<Scaling> {
    let [low, high, truncate, attention_factor] = keys;
    Ok(Scaling::Yarn {
        factor,
        original,
        low: settings.positive(low, Some(1.0))?,
        high: settings.positive(high, Some(32.0))?,
        truncate: settings.get(truncate, Some(true))?,
        attention_factor: settings.positive(attention_factor, Some(1.0 + 0.1 * factor.max(1.0).ln()))?,
    })
}
