//! The tokenizers of the Llama and Qwen families, from `tokenizer.json` or from a GGUF file.

mod bpe;
mod decode;
mod gguf;
mod json;
mod mask;
mod vocabulary;

pub use decode::TextStream;
pub use json::TokenizerConfig;
pub use mask::Mask;

use anyhow::{Error, Result, ensure};
use bpe::Bpe;
use decode::Decoder;
use serde_json::{Map, Value, json};
use std::collections::HashSet;
use tokenizers::{AddedToken, OffsetReferential, OffsetType, PreTokenizedString, PreTokenizer};

/// The automaton that finds added tokens takes about 80 times their bytes. Llama 3 has 8 KB of them.
const MAX_ADDED_BYTES: usize = 256 << 10;

/// Turns text into tokens, and back.
pub struct Tokenizer {
    /// Finds the added tokens, normalises the rest and splits it into words. Its own model has only the added tokens.
    splitter: tokenizers::Tokenizer,
    bpe: Bpe,
    decoder: Decoder,
    /// The added tokens that give a conversation its structure, and that only a template or the model may write.
    control: HashSet<u32>,
    text_start: Option<u32>,
}

/// The tokens of a text.
pub struct Encoding {
    pub tokens: Vec<i64>,
    /// False if the text has a character that no token spells.
    pub is_whole: bool,
}

/// What comes before and after byte-pair encoding, as `tokenizer.json` writes it.
struct Stages {
    added_tokens: Vec<(u32, AddedToken)>,
    normalizer: Value,
    pre_tokenizer: Value,
    decoder: Decoder,
}

impl Tokenizer {
    fn new(mut bpe: Bpe, stages: Stages) -> Result<Self> {
        let bytes: usize = stages.added_tokens.iter().map(|(_, token)| token.content.len().max(1)).sum();
        ensure!(bytes <= MAX_ADDED_BYTES, "its added tokens have {bytes} bytes, above the limit of {MAX_ADDED_BYTES}");
        let (mut vocab, mut added_tokens, mut control) = (Map::new(), Vec::new(), HashSet::new());
        for (id, token) in stages.added_tokens {
            control.extend(is_control(&token).then_some(id));
            let mut entry = serde_json::to_value(&token)?;
            entry["id"] = id.into();
            added_tokens.push(entry);
            vocab.insert(token.content, id.into());
        }
        let splitter = json!({
            "added_tokens": added_tokens,
            "normalizer": stages.normalizer,
            "pre_tokenizer": stages.pre_tokenizer,
            "model": { "type": "BPE", "vocab": vocab, "merges": [] },
        });
        let splitter = splitter.to_string().parse().map_err(Error::from_boxed)?;
        bpe.exclude(|id| control.contains(&id));
        Ok(Self { splitter, bpe, decoder: stages.decoder, control, text_start: None })
    }

    /// The tokens of plain text, in which control tokens stay text. None is added at either end.
    pub fn encode(&self, text: &str) -> Result<Vec<i64>> {
        let mask = self.mask([text])?;
        Ok(self.encode_masked(&mask.hide(text), &mask)?.tokens)
    }

    /// The token that a GGUF file asks to have before a plain text.
    pub fn text_start(&self) -> Option<i64> {
        self.text_start.map(i64::from)
    }

    /// A mask for the control tokens in `texts`.
    pub fn mask<'a>(&self, texts: impl IntoIterator<Item = &'a str>) -> Result<Mask> {
        Mask::new(self.control.iter().filter_map(|&id| self.added(id)?.content.chars().next()), texts)
    }

    /// The tokens of a text, in which a control token is one unless `mask` has hidden it.
    pub fn encode_masked(&self, text: &str, mask: &Mask) -> Result<Encoding> {
        let mut words = self.split_at_added_tokens(text);
        mask.reveal(&mut words)?;
        if let Some(pre_tokenizer) = self.splitter.get_pre_tokenizer() {
            pre_tokenizer.pre_tokenize(&mut words).map_err(Error::from_boxed)?;
        }
        let mut encoding = Encoding { tokens: Vec::new(), is_whole: true };
        for (word, added) in splits(&words) {
            let (ids, is_whole) = added.map_or_else(|| self.bpe.encode(word), |id| (vec![id], true));
            encoding.tokens.extend(ids.into_iter().map(i64::from));
            encoding.is_whole &= is_whole;
        }
        Ok(encoding)
    }

    /// The control tokens that a text spells, in their order.
    pub fn control_tokens(&self, text: &str) -> Vec<u32> {
        let pieces = self.split_at_added_tokens(text);
        splits(&pieces).filter_map(|(_, added)| added).filter(|id| self.control.contains(id)).collect()
    }

    /// The text of a control token that shows in an answer, as `<think>` does.
    pub fn visible_control_token(&self, token: i64) -> Option<&str> {
        let added = self.added(token.try_into().ok()?)?;
        (is_control(added) && !added.special).then_some(&added.content)
    }

    /// The id of the added token with this text.
    pub fn added_token(&self, text: &str) -> Option<i64> {
        self.splitter.get_added_vocabulary().get_vocab().get(text).map(|&id| id.into())
    }

    /// The text of a token as the vocabulary has it.
    pub fn token_text(&self, id: u32) -> &str {
        self.added(id).map_or_else(|| self.bpe.vocabulary.token(id), |token| &token.content)
    }

    /// The most bytes of text that one token stands for.
    pub fn max_token_bytes(&self) -> usize {
        let added = self.splitter.get_added_vocabulary().get_vocab().keys().map(String::len);
        added.fold(self.bpe.vocabulary.longest(), usize::max)
    }

    fn added(&self, id: u32) -> Option<&AddedToken> {
        self.splitter.get_added_vocabulary().get_added_tokens_decoder().get(&id)
    }

    fn split_at_added_tokens(&self, text: &str) -> PreTokenizedString {
        self.splitter.get_added_vocabulary().extract_and_normalize(self.splitter.get_normalizer(), text)
    }
}

/// Tokens such as `<think>` and `<tool_call>` are not marked as special, only so that decoding keeps them. Other added
/// tokens are words or runs of spaces.
fn is_control(token: &AddedToken) -> bool {
    token.special || matches!(token.content.as_bytes(), [b'<', _, .., b'>'] | [b'[', _, .., b']'])
}

/// Each piece of a text, with its id if it is an added token.
fn splits(text: &PreTokenizedString) -> impl Iterator<Item = (&str, Option<u32>)> {
    let splits = text.get_splits(OffsetReferential::Normalized, OffsetType::None).into_iter();
    splits.map(|(piece, _, tokens)| (piece, tokens.iter().flatten().next().map(|token| token.id)))
}

/// The pre-tokenizer that gives each byte a printable character. With `use_regex` it first splits words as GPT-2 does.
fn byte_level(add_prefix_space: bool, use_regex: bool) -> Value {
    json!({ "type": "ByteLevel", "add_prefix_space": add_prefix_space, "trim_offsets": true, "use_regex": use_regex })
}
