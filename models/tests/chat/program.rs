//! `chat` as a user runs it.

use crate::model::{CONTEXT, Model, reference};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};

/// The number after `label` in each turn's figures.
fn figures(notes: &str, label: &str) -> Vec<usize> {
    notes.split(label).skip(1).map(|rest| rest.split(' ').next().unwrap().parse().unwrap()).collect()
}

#[test]
fn a_prompt_gets_only_its_answer_on_the_standard_output() {
    // The two tokens in the middle are the bytes of `ß`.
    let model = Model::new(&["<think>", "H", "<|im_start|>", "Ã", "Ł", "</think>", "<|im_end|>"]);
    model.write("model", model.gguf().to_bytes());
    for arguments in ["", "--model model", "--threads 1 --device cpu --temperature 0"] {
        let (answer, notes) = model.converse(&format!("--prompt you {arguments}"), "", 0);
        assert_eq!(answer, "<think>Hß</think>\n");
        assert_eq!((figures(&notes, "answer: "), notes.matches("tokens/s").count()), (vec![6], 2), "{notes}");
    }
    let (answer, notes) = model.converse("--prompt you -n 4", "", 0);
    assert_eq!(answer, "<think>H\u{fffd}\n");
    assert!(notes.contains("cut short") && notes.contains("--max-new-tokens"), "{notes}");
}

#[test]
fn a_conversation_is_kept_and_read_only_once() {
    let model = Model::terse();
    let (answers, notes) = model.converse("--system Be", "\u{feff}you\r\n\nyou\n/clear\nyou", 0);
    assert_eq!(answers, "H\nH\nH\n");
    let (new, used) = (figures(&notes, "prompt: "), figures(&notes, "context: "));
    let first = "<|im_start|>system\nBe<|im_end|>\n<|im_start|>user\nyou<|im_end|>\n<|im_start|>assistant\n";
    let second = "<|im_end|>\n<|im_start|>user\nyou<|im_end|>\n<|im_start|>assistant\n";
    let [first, second] = [first, second].map(|text| reference("qwen").encode(text, false).unwrap().len());
    assert_eq!(new, [first, second, 1]);
    assert_eq!(used, [first + 1, first + second + 2, first + 1]);
}

#[test]
fn each_line_is_answered_before_the_next_and_a_closed_pipe_ends_it_quietly() {
    let model = Model::terse();
    let mut chat = model.command("").spawn().unwrap();
    let mut input = chat.stdin.take().unwrap();
    writeln!(input, "you").unwrap();
    assert_eq!(BufReader::new(chat.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "H");
    writeln!(input, "you").unwrap();
    let output = chat.wait_with_output().unwrap();
    assert!(output.status.success() && String::from_utf8(output.stderr).unwrap().lines().count() == 1);
}

#[test]
fn a_conversation_that_outgrows_the_context_is_told_so() {
    let (model, told) = (Model::terse(), format!("context of {CONTEXT}"));
    for length in [CONTEXT, 1_000_000] {
        let (answers, notes) = model.converse("", format!("you\n{}\nyou\n", "~".repeat(length)), 1);
        assert!(answers == "H\nH\n" && notes.contains("too long") && notes.contains(&told), "{notes}");
    }
    let (answers, notes) = model.converse("", "you\n".repeat(20) + "/clear\nyou", 1);
    assert!(notes.contains("/clear") && notes.ends_with("]\n") && answers.len() < 30, "{notes}");

    let (answer, notes) = Model::new(&["H"]).converse("--prompt you", "", 1);
    assert!(notes.contains("cut short") && notes.contains(&told), "{notes}");
    assert_eq!(figures(&notes, "prompt: ")[0] + answer.matches('H').count(), CONTEXT);
}

#[test]
fn input_that_the_model_cannot_read_is_reported() {
    let model = Model::terse();
    let (answers, notes) = model.converse("", b"caf\xe9\nyou", 1);
    assert!(answers == "H\n" && notes.contains("not UTF-8"), "{notes}");
    model.edit("tokenizer.json", |json| _ = json["model"]["vocab"].as_object_mut().unwrap().remove("~"));
    assert!(model.converse("", "a~", 0).1.contains("has no token for"));
    assert!(!model.converse("", "a", 0).1.contains("has no token for"));
}

#[test]
fn every_source_of_stop_tokens_counts() {
    let script = ["H", "e", "l", "o", "<|im_end|>"];
    let [_, e, l, o, _] = script.map(|token| reference("qwen").token_to_id(token).unwrap());
    let model = Model::new(&script);
    assert_eq!(model.answer(""), "Helo\n");
    model.edit("config.json", |json| json["eos_token_id"] = json!(o));
    model.write("generation_config.json", "{}");
    assert_eq!(model.answer(""), "Hel\n");
    model.write("generation_config.json", json!({ "eos_token_id": [0, l] }).to_string());
    assert_eq!(model.answer(""), "He\n");
    for name in ["eos", "eot", "eom"] {
        model.write("model.gguf", model.gguf().value(&format!("tokenizer.ggml.{name}_token_id"), e).to_bytes());
        assert_eq!(model.answer("--model model.gguf"), "H\n");
    }
}

#[test]
fn a_template_that_is_missing_or_fails_is_explained() {
    let model = Model::terse();
    for (template, cause) in [
        ("{{ raise_exception('No ' + messages[0].role) }}", "No user"),
        ("\u{feff}{% if true %}\r\n{{ raise_exception('a\r\nb') }}{% endif %}", "a\nb"),
        ("{% for %}", "not valid"),
        ("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", "does not finish"),
        (
            "{% set s = namespace(t='a') %}{% for _ in range(64) %}{% set s.t = s.t ~ s.t %}{% endfor %}",
            "does not finish",
        ),
        (
            "{% set n = namespace(s=[1]) %}{% for _ in range(40) %}{% set n.s = [n.s, n.s] %}{% endfor %}{{ n.s | tojson }}",
            "too much",
        ),
        ("version https://git-lfs.github.com/spec/v1", "not a Jinja template"),
    ] {
        model.write("chat_template.jinja", template);
        model.assert_refused("", cause);
    }
    let model = Model::terse();
    model.edit("tokenizer_config.json", |json| json["chat_template"] = Value::Null);
    model.assert_refused("", "no chat template");
    model.write("model.gguf", model.bare_gguf().to_bytes());
    model.assert_refused("--model model.gguf", "no chat template");
}

#[test]
fn a_model_that_cannot_be_used_is_refused_by_name() {
    for (file, pointer, value, cause) in [
        ("config.json", "/model_type", json!("mamba"), "mamba"),
        ("tokenizer.json", "/model", json!({ "type": "Unigram", "vocab": [["a", 0.0]] }), "Unigram"),
        ("tokenizer.json", "/model/dropout", json!(0.1), "dropout"),
        ("tokenizer.json", "/model/vocab/a", json!(u32::MAX), "4294967295"),
        ("tokenizer.json", "/decoder/type", json!("CTC"), "CTC"),
    ] {
        let model = Model::terse();
        model.edit(file, |json| *json.pointer_mut(pointer).unwrap() = value);
        model.assert_refused("", cause);
    }
    let model = Model::terse();
    model.assert_refused("--model models/absent.gguf", "there is no file");
    model.assert_refused("--model ./absent", "is not a folder");
    model.assert_refused("--model model.safetensors", "a safetensors file");
}
