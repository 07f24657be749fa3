//! How an answer is sampled and where it ends: what the model asks for, unless the user asks for something else.

use crate::cli;
use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tenshape::{io::Gguf, nn::Sampling};

/// As in transformers.
const DEFAULT_TOP_K: usize = 50;

const SUPPORTED: [&str; 8] = [
    "do_sample",
    "temperature",
    "top_k",
    "top_p",
    "repetition_penalty",
    "max_new_tokens",
    "max_length",
    "eos_token_id",
];

/// These change no answer, or matter only beside a setting that is refused.
#[rustfmt::skip]
const WITHOUT_EFFECT: [&str; 25] = [
    "transformers_version", "trust_remote_code", "bos_token_id", "pad_token_id", "decoder_start_token_id",
    "use_cache", "cache_implementation", "cache_config", "max_cache_len", "compile_config", "disable_compile",
    "prefill_chunk_size", "output_attentions", "output_hidden_states", "output_scores", "output_logits",
    "return_dict_in_generate", "renormalize_logits", "length_penalty", "early_stopping", "num_assistant_tokens",
    "num_assistant_tokens_schedule", "assistant_confidence_threshold", "assistant_lookbehind", "target_lookbehind",
];

/// These are off at 1, where every other setting is off at 0.
const OFF_AT_ONE: [&str; 6] = [
    "num_beams",
    "num_beam_groups",
    "num_return_sequences",
    "typical_p",
    "encoder_repetition_penalty",
    "guidance_scale",
];

/// These do not change a greedy answer.
const ONLY_FOR_SAMPLING: [&str; 8] =
    ["min_p", "top_h", "typical_p", "epsilon_cutoff", "eta_cutoff", "xtc_probability", "mirostat", "sequence"];

/// The options that replace a model's own settings.
#[derive(clap::Args, Default)]
pub struct Overrides {
    /// Lower is safer, and higher is more varied. 0 always takes the likeliest token
    #[arg(long, allow_negative_numbers = true)]
    pub temperature: Option<f64>,
    /// Sample from this many of the likeliest tokens. 0 means all
    #[arg(long)]
    pub top_k: Option<usize>,
    /// Sample from the likeliest tokens whose probabilities add up to this
    #[arg(long, allow_negative_numbers = true)]
    pub top_p: Option<f64>,
    /// Above 1, a token that the conversation already has is less likely
    #[arg(long, value_parser = cli::positive, allow_negative_numbers = true)]
    pub repetition_penalty: Option<f64>,
    /// The most tokens in an answer
    #[arg(long, short = 'n', visible_alias = "max-tokens", value_parser = cli::at_least_one)]
    pub max_new_tokens: Option<usize>,
}

impl Overrides {
    /// Refuses a bad option, which need not wait for a model.
    pub fn check(&self) -> Result<()> {
        Settings::new(&GenerationConfig(Map::new()), self).map(drop)
    }
}

/// A model's settings, under the names that they have in `generation_config.json`.
pub struct GenerationConfig(pub Map<String, Value>);

impl GenerationConfig {
    /// The settings in the `config.json` of a model that has no file for them, where transformers looks too.
    pub fn from_model_config(config: &Value) -> Self {
        let others = ["no_repeat_ngram_size", "min_length", "bad_words_ids", "suppress_tokens", "forced_eos_token_id"];
        let names = SUPPORTED.into_iter().chain(OFF_AT_ONE).chain(others);
        // Old files state the default `max_length` of 20.
        let names = names.filter(|&name| name != "max_length");
        Self(names.map(|name| (name.to_owned(), config[name].clone())).collect())
    }

    /// The keys `general.sampling.*`, which a converter takes from `generation_config.json`.
    pub fn from_gguf(file: &Gguf) -> Result<Self> {
        let mut settings = Map::new();
        for (key, name) in file.keys().filter_map(|key| Some((key, key.strip_prefix("general.sampling.")?))) {
            let (name, value) = match name {
                "temp" => ("temperature", file.require::<f64>(key)?.into()),
                "penalty_repeat" => ("repetition_penalty", file.require::<f64>(key)?.into()),
                "top_k" => (name, file.require::<i64>(key)?.max(0).into()),
                "mirostat" => (name, file.require::<i64>(key)?.into()),
                "sequence" => (name, file.require::<&str>(key)?.into()),
                // -1 means every token, as here.
                "penalty_last_n" => match file.require::<i64>(key)? {
                    -1 => continue,
                    count => bail!("it sets {name} to {count}, which is not supported"),
                },
                "xtc_threshold" | "mirostat_tau" | "mirostat_eta" => continue,
                _ => (name, file.require::<f64>(key)?.into()),
            };
            settings.insert(name.to_owned(), value);
        }
        let do_sample = ["temperature", "top_k", "top_p"].iter().any(|&name| settings.contains_key(name));
        settings.insert("do_sample".to_owned(), do_sample.into());
        Ok(Self(settings))
    }

    fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let Some(value) = self.0.get(name) else { return Ok(None) };
        serde_json::from_value(value.clone()).with_context(|| format!("its {name} is {value}"))
    }

    fn refuse_unsupported(&self, is_greedy: bool) -> Result<()> {
        for (name, value) in &self.0 {
            let name = name.as_str();
            let is_off = match value {
                Value::Null | Value::Bool(false) => true,
                Value::Number(_) if name.ends_with("_token_id") => false,
                Value::Number(number) => number.as_f64() == Some(OFF_AT_ONE.contains(&name).into()),
                Value::Array(items) => items.is_empty(),
                _ => false,
            };
            if is_off || name.starts_with('_') || SUPPORTED.contains(&name) || WITHOUT_EFFECT.contains(&name) {
                continue;
            }
            ensure!(ONLY_FOR_SAMPLING.contains(&name), "it sets {name} to {value}, which is not supported");
            ensure!(is_greedy, "it sets {name} to {value}, which is not supported; --temperature 0 does not need it");
        }
        Ok(())
    }
}

/// How to generate each answer.
pub struct Settings {
    pub sampling: Sampling,
    pub stop_tokens: Vec<i64>,
    max_new_tokens: Option<usize>,
    /// A limit on the prompt and the answer together.
    max_length: Option<usize>,
}

impl Settings {
    pub fn new(config: &GenerationConfig, overrides: &Overrides) -> Result<Self> {
        let Overrides { temperature, top_k, top_p, repetition_penalty, max_new_tokens } = *overrides;
        let samples = temperature.is_some() || top_k.is_some() || top_p.is_some();
        let temperature = match samples || config.get("do_sample")? == Some(true) {
            true => temperature.or(config.get("temperature")?).unwrap_or(1.0),
            false => 0.0,
        };
        config.refuse_unsupported(temperature == 0.0)?;

        let mut sampling = Sampling::new()
            .temperature(temperature)
            .top_p(top_p.or(config.get("top_p")?).unwrap_or(1.0))
            .repetition_penalty(repetition_penalty.or(config.get("repetition_penalty")?).unwrap_or(1.0));
        // Configs that were written for other engines say "all" with -1.
        let own_top_k = config.get::<i64>("top_k")?.map(|count| count.try_into().unwrap_or(0));
        if let count @ 1.. = top_k.or(own_top_k).unwrap_or(DEFAULT_TOP_K) {
            sampling = sampling.top_k(count);
        }
        sampling.check()?;
        Ok(Self {
            sampling,
            stop_tokens: end_tokens(config.0.get("eos_token_id").unwrap_or(&Value::Null))?,
            max_new_tokens: max_new_tokens.or(config.get("max_new_tokens")?),
            max_length: config.get("max_length")?,
        })
    }

    /// The most tokens in the answer to a prompt of this length.
    pub fn limit(&self, prompt_tokens: usize) -> Result<usize> {
        match (self.max_new_tokens, self.max_length) {
            (Some(count), _) => Ok(count),
            (None, Some(length)) => length.checked_sub(prompt_tokens).filter(|&count| count > 0).with_context(|| {
                format!(
                    "the conversation has {prompt_tokens} tokens, which leaves no room within the max_length of \
                     {length} that the model asks for; --max-new-tokens replaces that"
                )
            }),
            (None, None) => Ok(usize::MAX),
        }
    }
}

/// The tokens in a config's `eos_token_id`, which may be one or a list.
pub fn end_tokens(ids: &Value) -> Result<Vec<i64>> {
    let list = ids.as_array().map_or(std::slice::from_ref(ids), Vec::as_slice).iter().filter(|id| !id.is_null());
    list.map(|id| id.as_i64().with_context(|| format!("its eos_token_id is {ids}, which is not a token's id")))
        .collect()
}
