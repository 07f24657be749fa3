//! What loading accepts, and what it refuses by name.

use super::{answer, config_json, from_folder, recorded};
use networks::llama::{Config, Llama, Session};
use serde_json::{Value, json};
use std::{collections::BTreeMap, fs};
use tenshape::io::{self, Archive, Gguf};
use tenshape::{Result, nn::Sampling, prelude::*};

fn changed(name: &str, changes: Value) -> Value {
    let mut config = config_json(name);
    config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    config
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, expected: &str) {
    let message = outcome.err().unwrap_or_else(|| panic!("not refused: {expected}")).to_string();
    assert!(message.contains(expected), "{message}");
}

/// The model `name`, from a file whose tensors `change` has altered.
fn with_tensors(name: &str, change: impl FnOnce(&mut BTreeMap<String, DynTensor>)) -> Result<Llama> {
    let mut tensors = Archive::open_safetensors(recorded(name).join("model.safetensors"))?.load_all()?;
    change(&mut tensors);
    let file = tempfile::NamedTempFile::new().unwrap();
    io::save_safetensors(file.path(), tensors)?;
    Llama::load(&Config::from_json(&config_json(name))?, file.path(), Device::Cpu)
}

#[test]
fn keys_of_real_configs_that_change_nothing_are_accepted() -> Result<()> {
    let shared = json!({
        "_name_or_path": "a/b", "attention_dropout": 0.1, "bos_token_id": 1, "eos_token_id": [2, 3], "pad_token_id": null,
        "initializer_range": 0.02, "torch_dtype": "bfloat16", "dtype": "bfloat16", "transformers_version": "4.42.3",
        "use_cache": true, "unsloth_fixed": true, "attention_bias": false, "max_length": 4096,
    });
    let smol =
        json!({ "is_llama_config": true, "rope_interleaved": false, "mlp_bias": false, "transformers.js_config": {} });
    let qwen =
        json!({ "use_mrope": false, "layer_types": ["full_attention", "full_attention"], "sliding_window": null });
    let since_5 = json!({ "rope_theta": null, "rope_parameters": { "rope_type": "default", "rope_theta": 1000 } });
    for (name, keys) in
        [("llama3", &shared), ("llama2", &smol), ("qwen2", &shared), ("qwen2", &qwen), ("qwen2", &since_5)]
    {
        assert_eq!(Config::from_json(&changed(name, keys.clone()))?, Config::from_json(&config_json(name))?);
    }
    Ok(())
}

#[test]
fn a_config_that_the_model_does_not_implement_is_refused_by_name() {
    for (name, changes, expected) in [
        ("llama3", json!({ "model_type": "mistral" }), "architecture \"mistral\""),
        ("llama3", json!({ "architectures": ["LlamaForSequenceClassification"] }), "LlamaForSequenceClassification"),
        ("llama3", json!({ "hidden_act": "gelu" }), "hidden_act is \"gelu\""),
        ("llama3", json!({ "logit_scale": 2, "sliding_window": 4 }), "logit_scale, sliding_window"),
        ("llama3", json!({ "rope_interleaved": true }), "rope_interleaved is true"),
        ("llama3", json!({ "partial_rotary_factor": 0.5 }), "partial_rotary_factor is 0.5"),
        ("llama3", json!({ "quantization_config": { "quant_method": "awq" } }), "\"awq\""),
        ("llama3", json!({ "rope_scaling": { "type": "dynamic", "factor": 2 } }), "rope_type is dynamic"),
        ("llama3", json!({ "rope_scaling": { "type": "yarn", "factor": 2, "mscale": 1 } }), "rope_scaling.mscale"),
        ("llama3", json!({ "rope_scaling": { "type": "linear" } }), "rope_scaling.factor is missing"),
        ("llama3", json!({ "rope_parameters": { "rope_theta": 5 } }), "rope_scaling and rope_parameters differ"),
        ("llama3", json!({ "rope_theta": 0 }), "rope_theta is 0"),
        ("llama3", json!({ "hidden_size": null }), "hidden_size is missing"),
        ("llama3", json!({ "hidden_size": "32" }), "cannot read the setting hidden_size"),
        ("llama3", json!({ "num_attention_heads": 0 }), "num_attention_heads is 0"),
        ("llama3", json!({ "head_dim": u64::MAX }), "head_dim is 18446744073709551615"),
        ("llama3", json!({ "head_dim": 7 }), "a head of 7"),
        ("qwen2", json!({ "num_key_value_heads": 3 }), "cannot share 3"),
        ("qwen2", json!({ "use_sliding_window": true, "sliding_window": null }), "use_sliding_window is true"),
        ("qwen2", json!({ "use_sliding_window": true }), "use_sliding_window is true"),
        ("qwen3", json!({ "layer_types": ["full_attention", "sliding_attention"] }), "is sliding_attention"),
        ("qwen3", json!({ "mlp_bias": true }), "mlp_bias is true"),
    ] {
        assert_refused(Config::from_json(&changed(name, changes)), expected);
    }
}

#[test]
fn a_config_that_does_not_fit_its_weights_is_refused_without_taking_its_memory() {
    let huge = 1 << 30;
    for (changes, expected) in [
        (json!({ "vocab_size": huge }), "model.embed_tokens.weight is [40, 32], but"),
        (json!({ "hidden_size": huge }), "model.norm.weight is [32], but"),
        (json!({ "head_dim": huge, "num_attention_heads": huge }), "q_proj.weight is [32, 32], but"),
        (json!({ "intermediate_size": huge }), "gate_proj.weight is [32, 32], but"),
        (json!({ "num_hidden_layers": huge }), "model.layers.2.input_layernorm.weight is missing"),
        (json!({ "num_hidden_layers": 1 }), "no place for the tensors model.layers.1."),
        (json!({ "tie_word_embeddings": false }), "lm_head.weight is missing"),
        (json!({ "attention_bias": true }), "q_proj.bias is missing"),
    ] {
        assert_refused(from_folder("llama3", &changed("llama3", changes), Device::Cpu), expected);
    }
    let endless = from_folder("llama3", &changed("llama3", json!({ "max_position_embeddings": huge })), Device::Cpu);
    assert!(answer(&mut Session::new(&endless.unwrap()), &[1]).is_ok());
}

#[test]
fn a_stray_tensor_or_one_of_integers_is_refused_and_a_nan_ends_the_answer() -> Result<()> {
    let with = |name: &str, tensor| with_tensors("qwen3", |tensors| drop(tensors.insert(name.into(), tensor)));
    assert_refused(with("score.weight", zeros![1].into_dyn()), "no place for the tensors score.weight");
    assert_refused(with("model.norm.weight", zeros![16, dtype = u8].into_dyn()), "model.norm.weight is u8");

    let spoiled = with("model.norm.weight", full!([16], f32::NAN).into_dyn())?;
    let mut session = Session::new(&spoiled);
    let mut tokens = session.generate(&[1], Sampling::greedy())?;
    assert_refused(tokens.next().unwrap(), "NaN");
    assert!(tokens.next().is_none());
    Ok(())
}

#[test]
fn a_tied_head_that_is_stored_again_is_kept_only_if_it_differs() -> Result<()> {
    let tied = with_tensors("qwen3", |tensors| drop(tensors.remove("lm_head.weight")))?;
    assert_eq!(with_tensors("qwen3", |_| ())?.weight_bytes(), tied.weight_bytes());
    let negated = with_tensors("qwen3", |tensors| _ = tensors.get_mut("lm_head.weight").unwrap().neg_())?;
    assert_eq!(Session::new(&negated).read(&[1])?, -Session::new(&tied).read(&[1])?);
    Ok(())
}

#[test]
fn a_gguf_file_that_the_model_does_not_implement_is_refused_by_name() {
    let (folder, valid) = (tempfile::tempdir().unwrap(), fs::read(recorded("llama3-bf16.gguf")).unwrap());
    // A key is followed by its type, where 4 is `u32`, and then by its value.
    for (old, new, expected) in [
        (&b"\x05\0\0\0\0\0\0\0llama"[..], &b"\x05\0\0\0\0\0\0\0gemma"[..], "architecture \"gemma\""),
        (b"llama.vocab_size", b"llama.ssm.groups", "llama.ssm.groups"),
        (b"llama.block_count", b"other.block_count", "llama.block_count is missing"),
        (b"block_count\x04\0\0\0\x02\0\0\0", b"block_count\x04\0\0\0\0\0\0\x20", "blk.2.attn_norm.weight is missing"),
        (b"dimension_count\x04\0\0\0\x10", b"dimension_count\x04\0\0\0\x08", "llama.rope.dimension_count is 8"),
        (b"vocab_size\x04\0\0\0\x28", b"vocab_size\x04\0\0\0\x29", "token_embd.weight is [40, 32], but"),
        (b"rope_freqs.weight", b"rope_other.weight", "no place for the tensors rope_other.weight"),
    ] {
        let (mut bytes, path) = (valid.clone(), folder.path().join("changed.gguf"));
        let start = bytes.windows(old.len()).position(|window| window == old).expect(expected);
        bytes[start..][..new.len()].copy_from_slice(new);
        fs::write(&path, bytes).unwrap();
        assert_refused(Llama::from_gguf(&Gguf::open(&path).unwrap(), Device::Cpu), expected);
    }
}
