//! Sampling, as the model's files and the options ask for it.

use crate::model::{Model, reference};
use serde_json::{Value, json};

/// A model that repeats `H` if it is greedy, and has these settings.
fn with_settings(settings: Value) -> Model {
    let model = Model::new(&["H"]);
    model.write("generation_config.json", settings.to_string());
    model
}

#[test]
fn options_replace_the_models_settings() {
    let model = with_settings(json!({ "do_sample": true, "temperature": 100.0, "max_new_tokens": 8 }));
    let sampled = model.answer("--seed 1");
    assert_eq!(sampled, model.answer("--seed 1 --temperature 100 --top-k 50 --top-p 1"));
    for other in ["--seed 2", "--seed 1 --top-k 0"] {
        assert_ne!(sampled, model.answer(other));
    }
    for greedy in ["--temperature 0", "--top-k 1", "--top-p 0.001"] {
        assert_eq!(model.answer(greedy), "HHHHHHHH\n");
    }

    let model = with_settings(json!({ "temperature": 100.0, "max_new_tokens": 8 }));
    assert_eq!(model.answer("-n 3"), "HHH\n");
    assert_eq!(model.answer("--seed 1 --top-k 50"), sampled);
    model.write("model.gguf", model.gguf().value("general.sampling.temp", 100_f32).to_bytes());
    let from_gguf = |options| model.answer(&format!("--model model.gguf --seed 1 -n 8 {options}"));
    assert_eq!(from_gguf(""), from_gguf("--temperature 100"));
    assert_ne!(from_gguf(""), from_gguf("--temperature 0"));
    model.assert_refused("--temperature -1", "temperature");
    model.assert_refused("--top-p 1.5", "top-p is 1.5");
}

#[test]
fn a_repetition_penalty_holds_for_greedy_answers_too() {
    let end = reference("qwen").token_to_id("<|endoftext|>");
    let model = with_settings(json!({ "repetition_penalty": 3.0, "eos_token_id": end }));
    assert_eq!(model.answer("-n 3"), "H\n");
    assert_eq!(model.answer("-n 3 --repetition-penalty 1"), "HHH\n");
    model.write("model.gguf", model.gguf().value("general.sampling.penalty_repeat", 3_f32).to_bytes());
    assert_eq!(model.answer("--model model.gguf -n 3"), "H\n");
}

#[test]
fn max_length_counts_the_prompt() {
    let prompt = "<|im_start|>user\nyou<|im_end|>\n<|im_start|>assistant\n";
    let length = reference("qwen").encode(prompt, false).unwrap().len();
    assert_eq!(with_settings(json!({ "max_length": length + 2 })).answer(""), "HH\n");
    let model = with_settings(json!({ "max_length": length }));
    model.assert_refused("", "max_length");
    assert_eq!(model.answer("-n 1"), "H\n");
}

#[test]
fn a_setting_that_is_not_supported_is_refused_unless_it_is_off() {
    for (name, on, off) in [
        ("num_beams", json!(4), json!(1)),
        ("no_repeat_ngram_size", json!(3), json!(0)),
        ("stop_strings", json!(["H"]), json!([])),
        ("forced_eos_token_id", json!(0), Value::Null),
        ("from_the_future", json!(true), json!(false)),
        ("min_p", json!(0.1), json!(0.0)),
        ("top_k", json!("many"), json!(-1)),
    ] {
        with_settings(json!({ name: on, "do_sample": true })).assert_refused("", name);
        assert_eq!(with_settings(json!({ name: off, "do_sample": true })).answer("-n 1 --seed 1"), "H\n");
    }
    assert_eq!(with_settings(json!({ "min_p": 0.1, "do_sample": true })).answer("-n 1 --temperature 0"), "H\n");

    let model = Model::terse();
    model.write("model.gguf", model.gguf().value("general.sampling.mirostat", 2_i32).to_bytes());
    model.assert_refused("--model model.gguf --temperature 1", "mirostat");
}
