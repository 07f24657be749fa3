//! What the tests of the programs share.

use serde_json::{Value, json};
use std::{fs, process::Command};

pub const GPT2: &str = env!("CARGO_BIN_EXE_gpt2");

/// Checks a program's exit status and what it prints. It gives back the standard output.
#[track_caller]
pub fn expect(command: &mut Command, status: i32, expected: &[&str]) -> String {
    let output = command.output().unwrap();
    let (out, errors) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert_eq!(output.status.code(), Some(status), "{out}{errors}");
    assert!(expected.iter().all(|text| out.contains(text) || errors.contains(text)), "{out}{errors}");
    out.into_owned()
}

/// The files of the tiny recorded GPT-2, whose tokens are the first letters of the alphabet. Its vocabulary ends
/// before `t`.
pub fn tiny_gpt2_files() -> [(&'static str, Vec<u8>); 3] {
    let weights = concat!(env!("CARGO_MANIFEST_DIR"), "/networks/tests/tiny/recorded/gpt2.safetensors");
    let config = json!({ "vocab_size": 19, "n_positions": 16, "n_embd": 12, "n_layer": 2, "n_head": 3 });
    let letters: Value = ('a'..='z').map(String::from).zip(0..).collect();
    let model = json!({ "type": "BPE", "vocab": letters, "merges": [] });
    [
        ("config.json", config.to_string().into()),
        ("tokenizer.json", json!({ "model": model, "decoder": { "type": "Fuse" } }).to_string().into()),
        ("model.safetensors", fs::read(weights).unwrap()),
    ]
}
