//! What a run starts from: a config, a tokenizer, and random or pretrained weights.

use crate::options::{Network, Options, Size};
use anyhow::{Context, Result, ensure};
use models::gpt2::{read_config, read_tokenizer};
use models::source::{CONFIG, Source, TOKENIZER, WEIGHTS};
use networks::gpt2::{Config, Gpt2};
use tenshape::nn::{self, Module};
use tenshape::prelude::*;
use tokenizers::{AddedToken, Tokenizer, models::bpe::BPE, pre_tokenizers::byte_level::ByteLevel};

const END_OF_TEXT: &str = "<|endoftext|>";
/// The default for a pretrained model, whose whole context would need a large machine.
const TUNING_CONTEXT: usize = 256;
/// More than the largest GPT-2 has. Making a model from a mistyped size could exhaust the machine's memory.
const MAX_PARAMETERS: f64 = 2e9;

pub struct Start {
    pub config: Config,
    pub tokenizer: Tokenizer,
    /// The tokens in each training sequence.
    pub context: usize,
    pretrained: Option<Source>,
}

impl Start {
    pub fn new(options: &Options) -> Result<Self> {
        let network = &options.network;
        let start = match &network.model {
            Some(model) => Self::pretrained(model, network.context)?,
            None => Self::from_scratch(network)?,
        };
        let config = start.config.with_dropout(options.recipe.dropout);
        config.check()?;
        Ok(Self { config, ..start })
    }

    fn pretrained(model: &str, context: Option<usize>) -> Result<Self> {
        let mut source = Source::new("--model", model, &[CONFIG, TOKENIZER, WEIGHTS])?;
        let config = read_config(&mut source, model)?;
        let longest = config.n_positions;
        let context = context.unwrap_or(longest.min(TUNING_CONTEXT));
        ensure!(context <= longest, "--context is {context}, and {model} takes at most {longest} tokens");
        Ok(Self { config, tokenizer: read_tokenizer(&mut source)?, context, pretrained: Some(source) })
    }

    fn from_scratch(network: &Network) -> Result<Self> {
        let (layers, heads, width, context) = match network.size {
            Size::Tiny => (4, 4, 128, 128),
            Size::Mini => (6, 6, 384, 256),
            Size::Small => (12, 12, 768, 1024),
        };
        let (heads, width) = (network.heads.unwrap_or(heads), network.width.unwrap_or(width));
        ensure!(width % heads == 0, "{heads} heads do not divide a width of {width}: change --heads or --width");
        let tokenizer = match &*network.tokenizer {
            "bytes" => byte_tokenizer()?,
            name => {
                let read = || read_tokenizer(&mut Source::new("--tokenizer", name, &[TOKENIZER])?);
                read().context("cannot get the tokenizer (`--tokenizer bytes` needs no file)")?
            }
        };
        let mut config = Config::default();
        (config.n_layer, config.n_head, config.n_embd) = (network.layers.unwrap_or(layers), heads, width);
        config.n_positions = network.context.unwrap_or(context);
        config.vocab_size = tokenizer.get_vocab(true).into_values().max().map_or(0, |last| last as usize + 1);
        // A tokenizer with no such token gets an extra one, which never occurs in the text.
        config.eos_token_id = tokenizer.token_to_id(END_OF_TEXT).map_or(config.vocab_size as i64, i64::from);
        config.vocab_size = config.vocab_size.max(config.eos_token_id as usize + 1);
        let count = config.matrix_parameters();
        ensure!(
            count <= MAX_PARAMETERS,
            "these sizes give {count:.1e} parameters, and the limit is {MAX_PARAMETERS:e}"
        );
        Ok(Self { context: config.n_positions, config, tokenizer, pretrained: None })
    }

    /// The model before the first step.
    pub fn model<T: Float>(&mut self) -> Result<Gpt2<T>> {
        let Some(source) = &mut self.pretrained else { return Ok(Gpt2::new(&self.config)?) };
        let mut model = Gpt2::load(&self.config, &source.weights()?).context("cannot load --model as GPT-2")?;
        // The file's matrices are transposed. A checkpoint's are not, and a resumed run must multiply the same way.
        for (_, mut parameter) in model.named_parameters_mut() {
            parameter.set(parameter.detach().contiguous()?)?;
        }
        model.train();
        Ok(model)
    }

    /// A model to load a checkpoint into.
    pub fn empty_model<T: Float>(&self) -> Result<Gpt2<T>> {
        Ok(nn::skip_init(|| Gpt2::new(&self.config))?)
    }
}

/// A token for each byte, in GPT-2's order, and one for the end of a text.
fn byte_tokenizer() -> Result<Tokenizer> {
    let mut alphabet = Vec::from_iter(ByteLevel::alphabet());
    alphabet.sort_unstable();
    let vocab: tokenizers::models::bpe::Vocab = alphabet.into_iter().map(String::from).zip(0..).collect();
    let model = BPE::builder().vocab_and_merges(vocab, Vec::new()).build().map_err(anyhow::Error::from_boxed)?;
    let mut tokenizer = Tokenizer::new(model);
    let bytes = ByteLevel::new(false, false, false);
    tokenizer.with_pre_tokenizer(Some(bytes)).with_decoder(Some(bytes));
    tokenizer.add_special_tokens([AddedToken::from(END_OF_TEXT, true)]).map_err(anyhow::Error::from_boxed)?;
    Ok(tokenizer)
}
