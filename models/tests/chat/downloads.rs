//! Downloads of a chat model, from a mock of the hub.

use crate::{
    mock::{Answer, Hub, OLD, Request},
    model::{CHAT, Model, recorded_json},
};
use serde_json::json;
use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

const ANSWERED: &[&str] = &["H\n", "answer: 1 tokens"];

fn serve(model: &Model, answer: impl Fn(&Request, usize) -> Answer + Send + 'static) -> Hub {
    Hub::new(&[CHAT, "--prompt", "you", "--model", "tiny/model"], model.files(), answer)
}

#[test]
fn a_cached_model_makes_no_request() {
    let (whole, sharded) = (Model::terse(), Model::terse());
    sharded.shard();
    let gguf = [("F32/model.gguf".to_owned(), whole.gguf().to_bytes())].into();
    let command = [CHAT, "--prompt", "you", "--model", "tiny/model/F32/model.gguf"];
    let answer = |_: &Request, _| Answer::File(OLD);
    for hub in [serve(&whole, answer), serve(&sharded, answer), Hub::new(&command, gguf, answer)] {
        assert_eq!(hub.run(&[("HF_HUB_OFFLINE", "1")], 1, &["not in the cache"]).len(), 0);
        hub.run(&[], 0, ANSWERED);
        assert_eq!(hub.run(&[], 0, ANSWERED).len(), 0);
        assert_eq!(hub.run(&[("HF_HUB_OFFLINE", "1")], 0, ANSWERED).len(), 0);
    }
}

#[test]
fn a_cache_that_another_tool_filled_works_when_the_hub_is_out_of_reach() {
    let is_down = Arc::new(AtomicBool::new(false));
    let switch = is_down.clone();
    let hub = serve(&Model::terse(), move |_, _| match is_down.load(Ordering::Relaxed) {
        true => Answer::Silence,
        false => Answer::File(OLD),
    });
    hub.run(&[], 0, ANSWERED);
    fs::remove_dir_all(hub.cached(".no_exist")).unwrap();
    switch.store(true, Ordering::Relaxed);
    assert!(hub.run(&[("HF_HUB_ETAG_TIMEOUT", "0.5")], 0, &["H\n", "only the cache is used"]).len() <= 1);
}

#[test]
fn a_cut_download_is_never_taken_for_whole() {
    let model = Model::terse();
    model.shard();
    // Its first half is a template too.
    let template = recorded_json("qwen", "tokenizer_config.json")["chat_template"].as_str().unwrap().to_owned();
    model.write("chat_template.jinja", "{{ '' }}".to_owned() + &"{##}".repeat(template.len()) + &template);
    for (file, states_length) in [("1.safetensors", true), ("1.safetensors", false), ("chat_template.jinja", false)] {
        // A file that arrives and is found wanting is asked for twice.
        let failures = if states_length { 1 } else { 2 };
        let hub = serve(&model, move |request, repeats| match request.is_get && request.file == file {
            true if repeats < failures => Answer::Half { states_length },
            _ => Answer::File(OLD),
        });
        hub.run(&[], 1, &[&format!("cannot download {file}")]);
        assert!(!hub.cached(&format!("snapshots/{OLD}/{file}")).exists());
        assert!(hub.run(&[], 0, ANSWERED).iter().all(|request| request.file != "tokenizer_config.json"));
    }
}

#[test]
fn a_download_that_was_killed_starts_again() {
    let hub = serve(&Model::terse(), |request, repeats| match (&*request.file, request.is_get, repeats) {
        ("model.safetensors", true, 0) => Answer::Slowly(Duration::from_secs(600)),
        _ => Answer::File(OLD),
    });
    let mut chat = hub.command().spawn().unwrap();
    while !hub.cached("blobs/model.safetensors.incomplete").exists() {
        assert!(chat.try_wait().unwrap().is_none());
        thread::sleep(Duration::from_millis(10));
    }
    chat.kill().and_then(|()| chat.wait()).unwrap();
    hub.run(&[("HF_HUB_OFFLINE", "1")], 1, &["model.safetensors", "not in the cache"]);
    hub.run(&[], 0, ANSWERED);
}

#[test]
fn a_gated_missing_or_unusable_model_is_explained_before_its_weights_are_fetched() {
    let model = Model::terse();
    for (status, advice) in [(401, "gated"), (403, "HF_TOKEN"), (404, "Check --model")] {
        serve(&model, move |_, _| Answer::Error(status, "")).run(&[], 1, &["config.json of tiny/model", advice]);
    }
    model.shard();
    model.edit("model.safetensors.index.json", |json| json["weight_map"]["lm_head.weight"] = json!("../outside"));
    let requests = serve(&model, |_, _| Answer::File(OLD)).run(&[], 1, &["../outside", "not a file in its folder"]);
    assert!(requests.iter().all(|request| !request.file.contains("outside")));

    model.write("generation_config.json", r#"{"num_beams": 2}"#);
    let requests = serve(&model, |_, _| Answer::File(OLD)).run(&[], 1, &["num_beams"]);
    assert!(requests.iter().all(|request| !request.file.contains("safetensors")));
}

#[test]
fn a_whole_file_in_a_format_that_is_not_supported_stays_in_the_cache() {
    const Q3_K: u32 = 11;
    let model = Model::terse();
    model.write("model.gguf", model.gguf().tensor("extra", &[256], Q3_K, &[0; 110]).to_bytes());
    let arguments = &[CHAT, "--prompt", "you", "--model", "tiny/model/model.gguf"];
    let hub = Hub::new(arguments, model.files(), |_, _| Answer::File(OLD));
    assert!(!hub.run(&[], 1, &["Q3_K is not supported"]).is_empty());
    assert!(hub.run(&[], 1, &["Q3_K is not supported"]).is_empty());
}
