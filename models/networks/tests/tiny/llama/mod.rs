//! Tiny random models of the Llama and Qwen families. `models/check/record_llama.py` makes them, and records
//! transformers' results.

mod launches;
mod refusals;

use crate::device;
use approx::assert_abs_diff_eq;
use networks::Batch;
use networks::llama::{Config, Llama, Seq, Session, Tokens, Vocab};
use serde_json::Value;
use std::{fs, path::PathBuf};
use tenshape::io::{Archive, Gguf};
use tenshape::{Result, nn::Sampling, prelude::*};

/// Each model, and the type of a GGUF file that holds its weights exactly.
const MODELS: [(&str, &str); 5] =
    [("llama2", "f16"), ("llama3", "bf16"), ("biased", "f32"), ("qwen2", "bf16"), ("qwen3", "bf16")];
const QUESTION_TOKENS: usize = 5;
const ANSWER_TOKENS: usize = 8;

fn recorded(name: &str) -> PathBuf {
    format!("tests/tiny/recorded/llama/{name}").into()
}

fn config_json(name: &str) -> Value {
    fs::read_to_string(recorded(name).join("config.json")).unwrap().parse().unwrap()
}

fn from_folder(name: &str, config: &Value, device: Device) -> Result<Llama> {
    let weights = if name == "llama2" { "model.safetensors.index.json" } else { "model.safetensors" };
    Llama::load(&Config::from_json(config)?, &recorded(name).join(weights), device)
}

fn from_gguf(name: &str, kind: &str, device: Device) -> Result<Llama> {
    Llama::from_gguf(&Gguf::open(recorded(&format!("{name}-{kind}.gguf")))?, device)
}

fn results(name: &str) -> Result<Archive> {
    Archive::open_safetensors(recorded(&format!("{name}.results.safetensors")))
}

/// Calls `check` with each model, from its folder and from its GGUF file, and with its results.
fn for_each_model(device: Device, check: fn(&Llama, &Archive) -> Result<()>) -> Result<()> {
    for (name, kind) in MODELS {
        eprintln!("{name} from its folder");
        check(&from_folder(name, &config_json(name), device)?, &results(name)?)?;
        eprintln!("{name} from GGUF");
        check(&from_gguf(name, kind, device)?, &results(name)?)?;
    }
    Ok(())
}

/// The model's logits and transformers', at every position of the recorded batch.
fn both_logits(model: &Llama, results: &Archive) -> Result<[Tensor<shape![Batch, Seq, Vocab]>; 2]> {
    let tokens: Tokens = results.load("tokens")?;
    let logits = model.logits(&model.forward(&tokens.to(device()), &mut model.caches()));
    Ok([logits.to(Device::Cpu), results.load("logits")?])
}

fn answer(session: &mut Session<'_>, prompt: &[i64]) -> Result<Vec<i64>> {
    session.generate(prompt, Sampling::greedy())?.take(ANSWER_TOKENS).collect()
}

#[test]
fn logits_are_those_of_transformers() -> Result<()> {
    for_each_model(device(), |model, results| {
        let [found, expected] = both_logits(model, results)?;
        assert_abs_diff_eq!(found, expected, epsilon = 1e-4);
        Ok(())
    })
}

#[test]
fn quantised_weights_stay_small_and_give_nearly_the_same_logits() -> Result<()> {
    let (model, exact) = (from_gguf("llama3", "q8_0", device())?, from_gguf("llama3", "bf16", device())?);
    assert!(model.weight_bytes() < exact.weight_bytes() * 6 / 10);
    let [found, expected] = both_logits(&model, &results("llama3")?)?;
    assert!((found - &expected).std().item() < 0.05 * expected.std().item());
    Ok(())
}

#[test]
fn greedy_answers_are_those_of_transformers_over_turns_and_when_asked_again() -> Result<()> {
    for_each_model(device(), |model, results| {
        let (text, mut session) = (results.load_dyn("conversation")?.to_vec::<i64>()?, Session::new(model));
        let turn = QUESTION_TOKENS + ANSWER_TOKENS;
        // Nothing reads the last token of an answer until the next turn.
        for (number, shared) in [(0, 0), (1, turn - 1), (2, 2 * turn - 1), (1, turn + QUESTION_TOKENS - 1)] {
            let (prompt, rest) = text.split_at(number * turn + QUESTION_TOKENS);
            assert_eq!(session.shared_prefix(prompt), shared);
            assert_eq!(answer(&mut session, prompt)?, rest[..ANSWER_TOKENS]);
        }
        Ok(())
    })
}

#[test]
fn after_2000_tokens_the_logits_and_the_answer_are_those_of_transformers() -> Result<()> {
    for_each_model(Device::Cpu, |model, results| {
        let text = results.load_dyn("long")?.to_dtype(DType::I64)?.to_vec::<i64>()?;
        let ((prompt, expected), mut session) = (text.split_at(2000), Session::new(model));
        assert_abs_diff_eq!(session.read(prompt)?, results.load::<shape![Vocab], f32>("long_logits")?, epsilon = 1e-3);
        assert_eq!(answer(&mut session, prompt)?, expected);

        let long = session.cache_bytes();
        answer(&mut session, &prompt[..10])?;
        assert!(session.cache_bytes() < long / 20);
        Ok(())
    })
}

#[test]
fn a_repetition_penalty_counts_the_prompt_and_the_answer() -> Result<()> {
    let model = from_gguf("qwen2", "bf16", device())?;
    let (mut session, prompt) = (Session::new(&model), answer(&mut Session::new(&model), &[1, 2])?);
    let sampling = Sampling::greedy().repetition_penalty(1e6);
    let tokens = session.generate(&prompt, sampling)?.take(ANSWER_TOKENS).collect::<Result<Vec<_>>>()?;
    for (index, token) in tokens.iter().enumerate() {
        assert!(!prompt.contains(token) && !tokens[..index].contains(token), "{prompt:?} {tokens:?}");
    }
    Ok(())
}

#[test]
fn an_answer_ends_with_the_context_and_a_bad_prompt_loses_nothing() -> Result<()> {
    let mut config = config_json("biased");
    config["max_position_embeddings"] = 8.into();
    let model = from_folder("biased", &config, device())?;
    let mut session = Session::new(&model);
    let first = answer(&mut session, &[3; 5])?;
    assert_eq!(first.len(), 3);
    for (prompt, expected) in [
        (&[][..], "has 0 tokens"),
        (&[1; 8], "has 8 tokens, and the model's context holds 8"),
        (&[1, 40], "token 40 is outside the model's vocabulary of 40"),
        (&[-1], "token -1 is outside"),
    ] {
        let message = answer(&mut session, prompt).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    assert!(session.generate(&[1], Sampling::new().top_k(0)).is_err());
    assert_eq!(session.shared_prefix(&[3; 5]), 4);
    assert_eq!(answer(&mut session, &[3; 5])?, first);
    Ok(())
}
