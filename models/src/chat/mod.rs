//! A chat model: its network, tokenizer, template and settings, from a folder, the hub or a GGUF file.

pub mod conversation;
mod settings;
mod template;

pub use settings::{GenerationConfig, Overrides, Settings};
pub use template::Template;

use crate::{
    source::{self, CONFIG, Source, TOKENIZER, WEIGHTS},
    tokenizer::{Tokenizer, TokenizerConfig},
};
use anyhow::{Context, Result};
use networks::llama::{Config, Llama};
use serde_json::Value;
use std::path::Path;
use tenshape::{Device, io::Gguf};

const GENERATION_CONFIG: &str = "generation_config.json";

/// A GGUF file has room for fewer stop tokens than a model may list, so these are known by their text.
const END_TOKENS: [&str; 5] = ["<|eot_id|>", "<|eom_id|>", "<|end_of_text|>", "<|im_end|>", "<|endoftext|>"];

/// All that a conversation needs.
pub struct ChatModel {
    pub network: Llama,
    pub tokenizer: Tokenizer,
    pub template: Template,
    pub settings: Settings,
}

impl ChatModel {
    /// The weights come last. So a model that cannot be used is refused before they are downloaded, and the memory
    /// that parsing the tokenizer takes is free again before they need theirs.
    pub fn load(model: &str, overrides: &Overrides, device: Device) -> Result<Self> {
        let loaded = match source::gguf_file(model)? {
            Some(path) => Self::from_gguf(&path, overrides, device),
            None => Self::from_source(Source::new("--model", model, &[CONFIG, TOKENIZER, WEIGHTS])?, overrides, device),
        };
        loaded.with_context(|| format!("cannot load {model}"))
    }

    fn from_source(mut source: Source, overrides: &Overrides, device: Device) -> Result<Self> {
        let json: Value = source.config()?;
        let config = Config::from_json(&json)?;
        let (generation, file) = match source.optional_json(GENERATION_CONFIG)? {
            Some(settings) => (GenerationConfig(settings), GENERATION_CONFIG),
            None => (GenerationConfig::from_model_config(&json), CONFIG),
        };
        let mut settings = Settings::new(&generation, overrides).with_context(|| format!("cannot follow {file}"))?;

        let tokenizer_config = TokenizerConfig::read(&mut source)?;
        let template = Template::from_source(&mut source, &tokenizer_config)?;
        let tokenizer = Tokenizer::from_source(&mut source, &tokenizer_config)?;
        let eos_token = tokenizer_config.named_tokens().find(|&(name, _)| name == "eos_token");
        settings.stop_tokens.extend(eos_token.and_then(|(_, text)| tokenizer.added_token(text)));
        settings.stop_tokens.extend(settings::end_tokens(&json["eos_token_id"])?);

        let network = Llama::load(&config, &source.weights()?, device)?;
        Ok(Self { network, tokenizer, template, settings })
    }

    fn from_gguf(path: &Path, overrides: &Overrides, device: Device) -> Result<Self> {
        let file = Gguf::open(path)?;
        // Before the tokenizer, so that another architecture is refused as such.
        Config::from_gguf(&file)?;
        let settings = GenerationConfig::from_gguf(&file).and_then(|config| Settings::new(&config, overrides));
        let mut settings = settings.context("cannot follow its general.sampling")?;

        let tokenizer = Tokenizer::from_gguf(&file)?;
        let id = |name| file.get::<u32>(&format!("tokenizer.ggml.{name}_token_id"));
        let mut named_tokens = Vec::new();
        for (variable, name) in
            [("bos_token", "bos"), ("eos_token", "eos"), ("unk_token", "unknown"), ("pad_token", "padding")]
        {
            named_tokens.extend(id(name)?.map(|id| (variable, tokenizer.token_text(id))));
        }
        let template = Template::from_gguf(&file, named_tokens)?;
        for name in ["eos", "eot", "eom"] {
            settings.stop_tokens.extend(id(name)?.map(i64::from));
        }
        settings.stop_tokens.extend(END_TOKENS.iter().filter_map(|text| tokenizer.added_token(text)));

        Ok(Self { network: Llama::from_gguf(&file, device)?, tokenizer, template, settings })
    }
}
