//! A pretrained GPT-2 with its tokenizer.

use crate::hub::Source;
use anyhow::{Context, Result, anyhow};
use networks::{
    Batch,
    gpt2::{Config, Gpt2, Seq, Tokens},
};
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
        let source = Source::new(model)?;
        let config: Config = source.config()?;
        let path = source.file("tokenizer.json")?;
        let tokenizer = Tokenizer::from_file(&path)
            .map_err(|error| anyhow!("cannot read {} as a tokenizer: {error}", path.display()))?;
        let mut network = Gpt2::load(&config, &source.file("model.safetensors")?)
            .with_context(|| format!("cannot load {model} as GPT-2"))?;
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
