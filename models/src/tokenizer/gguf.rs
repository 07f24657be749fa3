//! Builds a tokenizer from the metadata of a GGUF file.

use super::{
    Stages, Tokenizer,
    bpe::{Bpe, split_merge},
    byte_level,
    decode::Decoder,
    vocabulary::Vocabulary,
};
use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tenshape::io::Gguf;
use tokenizers::AddedToken;

// The values of `tokenizer.ggml.token_type` that are not ordinary tokens.
const UNKNOWN: u8 = 2;
const CONTROL: u8 = 3;
const USER_DEFINED: u8 = 4;
const UNUSED: u8 = 5;

impl Tokenizer {
    /// The tokenizer that the file was converted from.
    pub fn from_gguf(file: &Gguf) -> Result<Self> {
        refuse_unsupported(file)?;
        let (vocabulary, added_tokens) = read_tokens(file)?;
        let (mut bpe, stages, adds_bos) = match file.require("tokenizer.ggml.model")? {
            "gpt2" => byte_level_bpe(file, vocabulary, added_tokens)?,
            "llama" => sentence_piece(file, vocabulary, added_tokens)?,
            other => bail!("its tokenizer.ggml.model is {other:?}, and only \"gpt2\" and \"llama\" are supported"),
        };
        bpe.unknown = file.get("tokenizer.ggml.unknown_token_id")?.filter(|_| bpe.byte_fallback);
        let adds_bos = file.get("tokenizer.ggml.add_bos_token")?.unwrap_or(adds_bos);
        let text_start = file.get("tokenizer.ggml.bos_token_id")?.filter(|_| adds_bos);
        Ok(Self { text_start, ..Self::new(bpe, stages)? })
    }
}

fn refuse_unsupported(file: &Gguf) -> Result<()> {
    for key in ["remove_extra_whitespaces", "normalizer.lowercase", "normalizer.strip_accents"] {
        let is_set = file.get::<bool>(&format!("tokenizer.ggml.{key}"))? == Some(true);
        ensure!(!is_set, "it sets tokenizer.ggml.{key}, which is not supported");
    }
    for key in ["precompiled_charsmap", "metaspace.prepend_scheme", "suppress_tokens"] {
        let is_set = file.keys().any(|other| other.strip_prefix("tokenizer.ggml.") == Some(key));
        ensure!(!is_set, "it sets tokenizer.ggml.{key}, which is not supported");
    }
    Ok(())
}

fn read_tokens(file: &Gguf) -> Result<(Vocabulary, Vec<(u32, AddedToken)>)> {
    let mut tokens: Vec<&str> = file.require("tokenizer.ggml.tokens")?;
    let mut added_tokens = Vec::new();
    if let Some(types) = file.get::<Vec<u8>>("tokenizer.ggml.token_type")? {
        ensure!(types.len() == tokens.len(), "it has {} token types for {} tokens", types.len(), tokens.len());
        for ((token, kind), id) in tokens.iter_mut().zip(types).zip(0..) {
            match kind {
                UNKNOWN | CONTROL | USER_DEFINED => {
                    added_tokens.push((id, AddedToken::from(*token, kind != USER_DEFINED).normalized(false)));
                }
                UNUSED => *token = "",
                _ => {}
            }
        }
    }
    Ok((Vocabulary::new(tokens.iter().copied().zip(0..))?, added_tokens))
}

/// The model, its other stages, and whether a text starts with a token unless the file says otherwise.
type Parts = (Bpe, Stages, bool);

/// The file has only a name for the rules that split text into words.
fn byte_level_bpe(file: &Gguf, vocabulary: Vocabulary, added_tokens: Vec<(u32, AddedToken)>) -> Result<Parts> {
    let split = |pattern: &str| json!({ "type": "Split", "pattern": { "Regex": pattern }, "behavior": "Isolated", "invert": false });
    let words = |digits: &str| {
        let letters = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+";
        split(&format!(r"{letters}|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"))
    };
    let name = file.get("tokenizer.ggml.pre")?;
    let name = name.context("it has no tokenizer.ggml.pre, as early files lack: convert the model again")?;
    let (is_llama3, is_qwen) =
        (matches!(name, "llama-bpe" | "llama-v3" | "llama3"), matches!(name, "qwen2" | "deepseek-r1-qwen"));
    let steps = match name {
        _ if is_llama3 => json!([words(r"\p{N}{1,3}"), byte_level(false, false)]),
        _ if is_qwen => json!([words(r"\p{N}"), byte_level(false, false)]),
        "smollm" => json!([{ "type": "Digits", "individual_digits": true }, byte_level(false, true)]),
        "gpt-2" => json!([byte_level(false, true)]),
        "default" => json!([
            split(r"[\p{P}$+<=>^~|]+"),
            split(r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)"),
            split(r"\p{N}+"),
            split("[0-9]{3}"),
            byte_level(false, false),
        ]),
        _ => bail!("its tokenizer.ggml.pre is {name:?}, which is not supported"),
    };
    let composes = file.get("tokenizer.ggml.normalizer.nfc")?.unwrap_or(is_qwen);
    let stages = Stages {
        added_tokens,
        normalizer: if composes { json!({ "type": "NFC" }) } else { Value::Null },
        pre_tokenizer: json!({ "type": "Sequence", "pretokenizers": steps }),
        decoder: Decoder::ByteLevel,
    };
    let merges: Vec<&str> = file.require("tokenizer.ggml.merges")?;
    let mut bpe = Bpe::from_merges(vocabulary, merges.into_iter().map(split_merge))?;
    bpe.ignore_merges = is_llama3;
    Ok((bpe, stages, is_llama3))
}

fn sentence_piece(file: &Gguf, vocabulary: Vocabulary, added_tokens: Vec<(u32, AddedToken)>) -> Result<Parts> {
    let mut scores: Vec<f32> = file.require("tokenizer.ggml.scores")?;
    ensure!(scores.len() == vocabulary.len(), "it has {} scores for {} tokens", scores.len(), vocabulary.len());
    // A conversion without `tokenizer.model` gives all tokens one score. SentencePiece numbers them in order of score.
    if scores.iter().all(|&score| score == scores[0]) {
        scores = (0..scores.len()).map(|id| -(id as f32)).collect();
    }
    let has_prefix_space = file.get("tokenizer.ggml.add_space_prefix")?.unwrap_or(true);
    let mut steps = vec![json!({ "type": "Replace", "pattern": { "String": " " }, "content": "▁" })];
    steps.extend(has_prefix_space.then(|| json!({ "type": "Prepend", "prepend": "▁" })));
    let stages = Stages {
        added_tokens,
        normalizer: json!({ "type": "Sequence", "normalizers": steps }),
        pre_tokenizer: Value::Null,
        decoder: Decoder::SentencePiece { has_prefix_space },
    };
    let mut bpe = Bpe::from_scores(vocabulary, &scores);
    (bpe.byte_fallback, bpe.fuse_unk) = (true, true);
    Ok((bpe, stages, true))
}
