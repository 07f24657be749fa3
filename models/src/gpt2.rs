//! A pretrained GPT-2 with its tokenizer.

use crate::source::{CONFIG, Source, TOKENIZER, WEIGHTS};
use anyhow::{Context, Result, anyhow, ensure};
use networks::{
    Batch,
    gpt2::{Config, Gpt2, Seq, Tokens},
};
use serde_json::Value;
use tenshape::{nn::Module, prelude::*};
use tokenizers::Tokenizer;

/// The smallest GPT-2 on the hub.
pub const DEFAULT_MODEL: &str = "openai-community/gpt2";

/// The network, and the way between text and its tokens.
pub struct Pretrained {
    pub network: Gpt2,
    /// The token that comes between two texts.
    pub end_of_text: i64,
    tokenizer: Tokenizer,
    device: Device,
}

impl Pretrained {
    /// Loads a folder, or a repository on the hub, with `config.json`, `tokenizer.json` and `model.safetensors`.
    pub fn load(model: &str, device: Device) -> Result<Self> {
        let mut source = Source::new("--model", model, &[CONFIG, TOKENIZER, WEIGHTS])?;
        let (config, tokenizer) = (read_config(&mut source, model)?, read_tokenizer(&mut source)?);
        let mut network =
            Gpt2::load(&config, &source.weights()?).with_context(|| format!("cannot load {model} as GPT-2"))?;
        network.to(device)?;
        Ok(Self { network, end_of_text: config.eos_token_id, tokenizer, device })
    }

    /// A batch of one prompt. An empty one stands for the start of a text.
    pub fn encode(&self, text: &str) -> Result<Tokens> {
        let encoding = self.tokenizer.encode(text, false).map_err(anyhow::Error::from_boxed)?;
        let mut tokens = Vec::from_iter(encoding.get_ids().iter().map(|&token| i64::from(token)));
        if tokens.is_empty() {
            tokens.push(self.end_of_text);
        }
        Ok(Tensor::from_slice(&tokens, size![Batch(1), Seq(tokens.len())])?.to(self.device))
    }

    /// The text of some tokens.
    pub fn decode(&self, tokens: &[i64]) -> Result<String> {
        let tokens: Vec<u32> = tokens.iter().map(|&token| token.try_into()).collect::<Result<_, _>>()?;
        self.tokenizer.decode(&tokens, false).map_err(anyhow::Error::from_boxed)
    }
}

/// The `config.json` of the source called `model`.
pub fn read_config(source: &mut Source, model: &str) -> Result<Config> {
    parse_config(source.config()?).with_context(|| format!("cannot use {CONFIG} of {model}"))
}

pub fn read_tokenizer(source: &mut Source) -> Result<Tokenizer> {
    let path = source.json(TOKENIZER)?;
    let mut tokenizer = Tokenizer::from_file(&path)
        .map_err(|error| anyhow!("cannot read {} as a tokenizer: {error}", path.display()))?;
    // The file keeps the settings of whoever saved it, which would cut or pad a prompt. transformers clears them too.
    tokenizer.with_padding(None).with_truncation(None).map_err(anyhow::Error::from_boxed)?;
    Ok(tokenizer)
}

/// Every setting has a default, so any JSON object would pass for the smallest GPT-2's config.
fn parse_config(json: Value) -> Result<Config> {
    let has_sizes =
        ["vocab_size", "n_positions", "n_embd", "n_layer", "n_head"].iter().any(|key| json.get(key).is_some());
    match json.get("model_type") {
        Some(model_type) => ensure!(model_type == "gpt2", "its model_type is {model_type}, not \"gpt2\""),
        None => ensure!(has_sizes, "it is not a GPT-2 config: it has neither a model_type nor any of the sizes"),
    }
    Ok(serde_json::from_value(json)?)
}
