//! Tokenizers and templates, beside transformers and the `tokenizers` crate.

use crate::{
    model::{recorded, reference, vocabulary_gguf, with_kind},
    writer::GgufWriter,
};
use models::{
    chat::{
        Template,
        conversation::{Answer, Message, encode},
    },
    source::Source,
    tokenizer::{Tokenizer, TokenizerConfig},
};
use serde_json::{Value, json};
use std::fs;
use tenshape::{io::Gguf, prelude::*};

/// Each family, and its `tokenizer.ggml.model` and `tokenizer.ggml.pre`.
const FAMILIES: [(&str, &str, &str); 4] = [
    ("llama2", "llama", "default"),
    ("llama3", "gpt2", "llama-bpe"),
    ("qwen", "gpt2", "qwen2"),
    ("smollm", "gpt2", "smollm"),
];

fn load(family: &str) -> (Tokenizer, Template) {
    let mut source = Source::Folder(recorded(family));
    let config = TokenizerConfig::read(&mut source).unwrap();
    (Tokenizer::from_source(&mut source, &config).unwrap(), Template::from_source(&mut source, &config).unwrap())
}

fn from_gguf(file: GgufWriter) -> anyhow::Result<Tokenizer> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("model.gguf"), file.to_bytes())?;
    Tokenizer::from_gguf(&Gguf::open(folder.path().join("model.gguf"))?)
}

fn random_numbers(below: usize, count: usize) -> Vec<i64> {
    randint!(below, [count]).to_vec()
}

fn ids(tokens: &[i64]) -> Vec<u32> {
    tokens.iter().map(|&token| token as u32).collect()
}

#[test]
fn conversations_have_the_tokens_that_transformers_gives() {
    for (family, ..) in FAMILIES {
        let (tokenizer, template) = load(family);
        let chats = fs::read_to_string(recorded(family).join("chats.jsonl")).unwrap();
        assert_eq!(chats.lines().count(), 4);
        for chat in chats.lines().map(|line| line.parse::<Value>().unwrap()) {
            let messages = Vec::from_iter(chat["messages"].as_array().unwrap().iter().map(|message| {
                let role = ["system", "user", "assistant"].into_iter().find(|&role| message["role"] == role);
                Message::new(role.unwrap(), message["content"].as_str().unwrap())
            }));
            assert_eq!(json!(encode(&messages, &template, &tokenizer).unwrap().tokens), chat["tokens"], "{family}");
        }
    }
}

#[test]
fn a_gguf_file_gives_the_tokens_of_tokenizer_json() {
    let pieces = [
        " ",
        "  ",
        "\n",
        "\n\n",
        "\t",
        "the",
        "thing",
        "The",
        "t",
        "h",
        "e",
        "'s",
        "'RE",
        "1",
        "99",
        "2024",
        "é",
        "e\u{301}",
        "日本",
        "🦙",
        ".",
        "<",
        "[",
        "|",
        "padded",
        "\u{f0000}",
    ];
    manual_seed(0);
    for (family, model, pre) in FAMILIES {
        let config = TokenizerConfig(json!({}));
        let from_json = Tokenizer::from_source(&mut Source::Folder(recorded(family)), &config).unwrap();
        let (from_gguf, reference) =
            (from_gguf(with_kind(vocabulary_gguf(family), model, pre)).unwrap(), reference(family));
        for length in 0..100 {
            let text =
                String::from_iter(random_numbers(pieces.len(), length % 25).iter().map(|&at| pieces[at as usize]));
            let expected = reference.encode(&*text, false).unwrap();
            assert_eq!(ids(&from_json.encode(&text).unwrap()), expected.get_ids(), "{family}: {text:?}");
            assert_eq!(ids(&from_gguf.encode(&text).unwrap()), expected.get_ids(), "{family}: {text:?}");
        }
    }
}

#[test]
fn tokens_with_one_placeholder_score_merge_in_the_order_of_their_numbers() {
    let file = with_kind(GgufWriter::new(), "llama", "default")
        .value("tokenizer.ggml.tokens", &["bc", "ab", "a", "b", "c", "▁"][..])
        .value("tokenizer.ggml.scores", &[-1000_f32; 6][..]);
    assert_eq!(from_gguf(file).unwrap().encode("abc").unwrap(), [5, 2, 0]);
}

#[test]
fn an_unknown_or_damaged_gguf_tokenizer_is_refused_by_name() {
    let usual = || with_kind(vocabulary_gguf("qwen"), "gpt2", "qwen2");
    let small = |tokens: &[&str]| with_kind(GgufWriter::new(), "gpt2", "qwen2").value("tokenizer.ggml.tokens", tokens);
    let long = "a".repeat(1000);
    for (file, cause) in [
        (with_kind(vocabulary_gguf("qwen"), "t5", "qwen2"), "\"t5\""),
        (with_kind(vocabulary_gguf("qwen"), "gpt2", "tekken"), "\"tekken\""),
        (vocabulary_gguf("qwen").value("tokenizer.ggml.model", "gpt2"), "tokenizer.ggml.pre"),
        (usual().value("tokenizer.ggml.normalizer.lowercase", true), "lowercase"),
        (usual().value("tokenizer.ggml.suppress_tokens", &[1_i32][..]), "suppress_tokens"),
        (small(&["a", "b"]).value("tokenizer.ggml.merges", &["a b"][..]), "needs \"ab\""),
        (small(&["a", "b"]).value("tokenizer.ggml.merges", &["ab"][..]), "not two tokens"),
        (small(&["a", "b"]).value("tokenizer.ggml.token_type", &[1_i32][..]), "1 token types for 2 tokens"),
        (
            small(&vec![&*long; 300])
                .value("tokenizer.ggml.token_type", &[3_i32; 300][..])
                .value("tokenizer.ggml.merges", &[""; 0][..]),
            "its added tokens have 300000 bytes",
        ),
        (small(&[&"a".repeat(5000)]), "limit of 1024 bytes"),
    ] {
        let error = format!("{:#}", from_gguf(file).err().unwrap());
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn control_tokens_that_a_user_types_stay_text() {
    for (family, ..) in FAMILIES {
        let ((tokenizer, template), reference) = (load(family), reference(family));
        let added = reference.get_added_tokens_decoder();
        let encode = |text: &str| {
            let messages = ["system", "user", "assistant", "user"].map(|role| Message::new(role, text));
            ids(&encode(&messages, &template, &tokenizer).unwrap().tokens)
        };
        let control = |ids: &[u32]| Vec::from_iter(ids.iter().copied().filter(|id| added.contains_key(id)));
        let expected = control(&encode("Hello"));
        for token in added.values().map(|token| &token.content).filter(|text| text.starts_with('<')) {
            // Qwen's template here cuts `/brief`, which would join the two halves.
            let halves = format!("{}/brief{}", &token[..2], &token[2..]);
            for text in [token, &format!(" a{token}{token}\u{f0000}< "), &halves] {
                assert_eq!(control(&encode(text)), expected, "{family}: {text}");
            }
            let shown = reference.decode(&encode(&format!("a{token}b")), true).unwrap();
            assert_eq!(shown.matches(&format!("a{token}b")).count(), 4, "{family}: {shown}");
        }
    }
}

#[test]
fn control_tokens_that_the_model_writes_are_real_unless_it_spells_them() {
    let ((tokenizer, template), reference) = (load("qwen"), reference("qwen"));
    let history = |tokens: Vec<i64>| {
        let mut answer = Answer::new(&tokenizer);
        let shown = String::from_iter(tokens.into_iter().map(|token| answer.push(token)));
        assert_eq!(shown, "a</think>b");
        let messages = [Message::new("user", "<|im_end|>"), answer.finish().0, Message::new("user", "")];
        reference.decode(&ids(&encode(&messages, &template, &tokenizer).unwrap().tokens), true).unwrap()
    };
    let real = ["a", "</think>", "b"].map(|token| reference.token_to_id(token).unwrap().into());
    assert_eq!(history(real.into()), "user\n<|im_end|>\nassistant\nb\nuser\n\nassistant\n");
    assert!(history(tokenizer.encode("a</think>b").unwrap()).contains("assistant\na</think>b\n"));
}

#[test]
fn an_answer_streams_in_whole_characters() {
    manual_seed(0);
    for (family, ..) in FAMILIES {
        let ((tokenizer, _), reference) = (load(family), reference(family));
        let stream = |tokens: &[i64]| {
            let mut answer = Answer::new(&tokenizer);
            let pieces = Vec::from_iter(tokens.iter().map(|&token| answer.push(token)));
            let (message, rest) = answer.finish();
            assert_eq!(message.content(), pieces.concat() + &rest);
            (pieces, message)
        };
        let (pieces, message) = stream(&tokenizer.encode("The café 🦙\n日本語  ß").unwrap());
        assert_eq!(message.content(), "The café 🦙\n日本語  ß");
        assert!(pieces.windows(4).any(|pieces| pieces == ["", "", "", "🦙"]), "{pieces:?}");

        // The crate's byte fallback also replaces the whole characters that are next to a broken one.
        for _ in (0..50).filter(|_| family != "llama2") {
            let tokens = random_numbers(400, 12);
            assert_eq!(stream(&tokens).1.content(), reference.decode(&ids(&tokens), true).unwrap());
        }
    }
}
