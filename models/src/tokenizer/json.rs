//! Reads a tokenizer from `tokenizer.json` and `tokenizer_config.json`.

use super::{
    Stages, Tokenizer,
    bpe::{Bpe, split_merge},
    byte_level,
    decode::Decoder,
    vocabulary::Vocabulary,
};
use crate::source::{Source, TOKENIZER, read_json};
use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::{collections::HashMap, path::Path};
use tokenizers::AddedToken;

/// The contents of `tokenizer_config.json`, which are none if the model lacks it.
pub struct TokenizerConfig(pub Value);

impl TokenizerConfig {
    pub fn read(source: &mut Source) -> Result<Self> {
        let mut config: Map<_, _> = source.optional_json("tokenizer_config.json")?.unwrap_or_default();
        // Older versions of transformers kept the special tokens in a file of their own.
        if !config.contains_key("added_tokens_decoder") {
            config.extend(source.optional_json::<Map<_, _>>("special_tokens_map.json")?.unwrap_or_default());
        }
        Ok(Self(config.into()))
    }

    /// Each setting that names a token, such as `eos_token`, with the token's text.
    pub fn named_tokens(&self) -> impl Iterator<Item = (&str, &str)> {
        let settings = self.0.as_object().into_iter().flatten().filter(|(name, _)| name.ends_with("_token"));
        settings.filter_map(|(name, token)| Some((&**name, token.as_str().or(token["content"].as_str())?)))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    added_tokens: Vec<Value>,
    normalizer: Value,
    pre_tokenizer: Value,
    model: Model,
    decoder: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Model {
    vocab: HashMap<String, u32>,
    merges: Vec<Merge>,
    unk_token: Option<String>,
    fuse_unk: bool,
    byte_fallback: bool,
    ignore_merges: bool,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Merge {
    Pair(String, String),
    Joined(String),
}

/// What decides whether the rest of the file can be read: another kind of model lays out its vocabulary differently.
#[derive(Deserialize)]
struct Header {
    model: ModelHeader,
}

#[derive(Deserialize)]
struct ModelHeader {
    r#type: Option<String>,
    dropout: Option<f64>,
    continuing_subword_prefix: Option<String>,
    end_of_word_suffix: Option<String>,
}

impl Tokenizer {
    /// The tokenizer that transformers builds for a model.
    pub fn from_source(source: &mut Source, config: &TokenizerConfig) -> Result<Self> {
        let path = source.json(TOKENIZER)?;
        read(&path, config).with_context(|| format!("cannot use {} as the tokenizer", path.display()))
    }
}

fn read(path: &Path, config: &TokenizerConfig) -> Result<Tokenizer> {
    read_json::<Header>(path)?.model.check()?;
    let File { added_tokens, normalizer, pre_tokenizer, model, decoder } = read_json(path)?;
    let bpe = model.into_bpe()?;
    let added_tokens = all_added_tokens(&added_tokens, config, &bpe.vocabulary)?;
    let mut stages = Stages { added_tokens, normalizer, pre_tokenizer, decoder: parse_decoder(&decoder)? };
    follow_class(&mut stages, &config.0);
    Tokenizer::new(bpe, stages)
}

impl ModelHeader {
    fn check(self) -> Result<()> {
        let kind = self.r#type.as_deref().unwrap_or("BPE");
        ensure!(kind == "BPE", "its model is {kind:?}, and only BPE is supported");
        for (name, is_set) in [
            ("dropout", self.dropout.is_some_and(|share| share != 0.0)),
            ("continuing_subword_prefix", self.continuing_subword_prefix.is_some_and(|text| !text.is_empty())),
            ("end_of_word_suffix", self.end_of_word_suffix.is_some_and(|text| !text.is_empty())),
        ] {
            ensure!(!is_set, "its model sets {name}, which is not supported");
        }
        Ok(())
    }
}

impl Model {
    fn into_bpe(self) -> Result<Bpe> {
        let vocabulary = Vocabulary::new(self.vocab.iter().map(|(token, &id)| (&**token, id)))?;
        let pairs = self.merges.iter().map(|merge| match merge {
            Merge::Pair(left, right) => Ok((&**left, &**right)),
            Merge::Joined(merge) => split_merge(merge),
        });
        let mut bpe = Bpe::from_merges(vocabulary, pairs)?;
        bpe.unknown = self.unk_token.and_then(|token| bpe.vocabulary.id(&token));
        (bpe.fuse_unk, bpe.byte_fallback, bpe.ignore_merges) = (self.fuse_unk, self.byte_fallback, self.ignore_merges);
        Ok(bpe)
    }
}

/// The config may list tokens that the tokenizer's own file lacks, and each token that it names is special.
fn all_added_tokens(
    listed: &[Value],
    config: &TokenizerConfig,
    vocabulary: &Vocabulary,
) -> Result<Vec<(u32, AddedToken)>> {
    let in_file = listed.iter().map(|token| (token["id"].as_u64().and_then(|id| id.try_into().ok()), token));
    let in_config = config.0["added_tokens_decoder"].as_object().into_iter().flatten();
    let mut tokens = HashMap::new();
    for (id, token) in in_file.chain(in_config.map(|(id, token)| (id.parse().ok(), token))) {
        let (id, content) = id.zip(token["content"].as_str()).with_context(|| format!("{token} is not a token"))?;
        let flag = |name| token[name] == true;
        let added = AddedToken::from(content, flag("special")).normalized(flag("normalized"));
        tokens.insert(id, added.single_word(flag("single_word")).lstrip(flag("lstrip")).rstrip(flag("rstrip")));
    }
    for (_, text) in config.named_tokens() {
        if let Some(token) = tokens.values_mut().find(|token| token.content == text) {
            token.special = true;
        } else if let Some(id) = vocabulary.id(text) {
            tokens.insert(id, AddedToken::from(text, true));
        }
    }
    Ok(tokens.into_iter().collect())
}

fn parse_decoder(decoder: &Value) -> Result<Decoder> {
    let steps = decoder["decoders"].as_array().map_or(std::slice::from_ref(decoder), Vec::as_slice);
    let mut has_prefix_space = false;
    for step in steps {
        match step["type"].as_str() {
            Some("ByteLevel") if steps.len() == 1 => return Ok(Decoder::ByteLevel),
            Some("Metaspace") if step["replacement"] == "▁" => {
                has_prefix_space = step["prepend_scheme"] != "never" && step["add_prefix_space"] != false;
            }
            Some("Strip") if step["content"] == " " && step["start"] == 1 && step["stop"] == 0 => {
                has_prefix_space = true;
            }
            Some("Replace") if step["pattern"]["String"] == "▁" && step["content"] == " " => {}
            Some("ByteFallback" | "Fuse") => {}
            _ => bail!("its decoder {step} is not supported"),
        }
    }
    Ok(Decoder::SentencePiece { has_prefix_space })
}

/// For these classes, transformers 5 takes the vocabulary from the file and has its own rules for splitting text.
fn follow_class(stages: &mut Stages, config: &Value) {
    let class = config["tokenizer_class"].as_str().unwrap_or_default();
    match (class.trim_end_matches("Fast"), stages.decoder) {
        ("GPT2Tokenizer", Decoder::ByteLevel) => {
            stages.pre_tokenizer = byte_level(config["add_prefix_space"] == true, true);
        }
        ("LlamaTokenizer", Decoder::SentencePiece { .. }) => {
            let has_prefix_space = config["add_prefix_space"] != false;
            let scheme = match (has_prefix_space, config["legacy"] == true) {
                (false, _) => "never",
                (true, false) => "first",
                (true, true) => "always",
            };
            stages.pre_tokenizer =
                json!({ "type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": false });
            stages.decoder = Decoder::SentencePiece { has_prefix_space };
        }
        _ => return,
    }
    stages.normalizer = Value::Null;
}
