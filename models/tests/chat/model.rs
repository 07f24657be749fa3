//! Tiny models whose answers are known. `check/record_chat.py` makes their tokenizers.

use crate::writer::GgufWriter;
use serde_json::{Value, json};
use std::{collections::BTreeMap, fs, io::Write, path::PathBuf, process::Command, process::Stdio};
use tempfile::{TempDir, tempdir};
use tenshape::{io::save_safetensors, prelude::*};

pub const CHAT: &str = env!("CARGO_BIN_EXE_chat");
pub const CONTEXT: usize = 96;
const WIDTH: usize = 16;
/// More than any of the tokenizers has, as in a model whose embedding is padded.
const VOCABULARY: usize = 400;

pub fn recorded(family: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/recorded/chat").join(family)
}

pub fn recorded_json(family: &str, file: &str) -> Value {
    serde_json::from_slice(&fs::read(recorded(family).join(file)).unwrap()).unwrap()
}

/// The `tokenizers` crate's own reading of a family's `tokenizer.json`.
pub fn reference(family: &str) -> tokenizers::Tokenizer {
    tokenizers::Tokenizer::from_file(recorded(family).join("tokenizer.json")).unwrap()
}

/// A family's tokenizer as a converter writes it, but for the keys that name its kind.
pub fn vocabulary_gguf(family: &str) -> GgufWriter {
    let (tokenizer, json) = (reference(family), recorded_json(family, "tokenizer.json"));
    let (added, ids) = (tokenizer.get_added_tokens_decoder(), 0..VOCABULARY as u32);
    let tokens = Vec::from_iter(ids.clone().map(|id| tokenizer.id_to_token(id).unwrap_or(format!("[PAD{id}]"))));
    let types = Vec::from_iter(ids.clone().map(|id| match added.get(&id) {
        Some(token) => 4 - i32::from(token.special),
        None => tokenizer.id_to_token(id).map_or(5, |_| 1),
    }));
    let pairs: Vec<[String; 2]> = serde_json::from_value(json["model"]["merges"].clone()).unwrap();
    let merges = Vec::from_iter(pairs.iter().map(|pair| pair.join(" ")));
    GgufWriter::new()
        .value("tokenizer.ggml.tokens", &Vec::from_iter(tokens.iter().map(String::as_str))[..])
        .value("tokenizer.ggml.token_type", &types[..])
        .value("tokenizer.ggml.merges", &Vec::from_iter(merges.iter().map(String::as_str))[..])
        .value("tokenizer.ggml.scores", &Vec::from_iter(ids.map(|id| -(id as f32)))[..])
}

pub fn with_kind(file: GgufWriter, model: &str, pre: &str) -> GgufWriter {
    file.value("tokenizer.ggml.model", model).value("tokenizer.ggml.pre", pre)
}

/// A model with Qwen's kind of tokenizer, in a folder.
pub struct Model {
    pub folder: TempDir,
    /// Each tensor's name in transformers and in GGUF, its sizes and its values.
    tensors: Vec<(String, String, Vec<usize>, Vec<f32>)>,
}

impl Model {
    /// It answers any message with the tokens of `script`, and then repeats the last. Its second choice is always
    /// `<|endoftext|>`, with half the logit. The layer adds nothing, so each token alone decides the next.
    pub fn new(script: &[&str]) -> Self {
        let tokenizer = reference("qwen");
        let id = |token: &str| tokenizer.token_to_id(token).unwrap() as usize;
        let (mut embedding, mut head) = (vec![0.0; VOCABULARY * WIDTH], vec![0.0; VOCABULARY * WIDTH]);
        for token in 0..VOCABULARY {
            let step = script.iter().position(|text| id(text) == token).map_or(0, |at| at + 1);
            embedding[token * WIDTH + step] = 1.0;
            head[id("<|endoftext|>") * WIDTH + step] = 2.0;
            head[id(script[step.min(script.len() - 1)]) * WIDTH + step] = 4.0;
        }
        let mut tensors = vec![
            ("model.embed_tokens".into(), "token_embd".into(), vec![VOCABULARY, WIDTH], embedding),
            ("lm_head".into(), "output".into(), vec![VOCABULARY, WIDTH], head),
            ("model.norm".into(), "output_norm".into(), vec![WIDTH], vec![1.0; WIDTH]),
        ];
        for (name, in_gguf) in [
            ("input_layernorm", "attn_norm"),
            ("self_attn.q_proj", "attn_q"),
            ("self_attn.k_proj", "attn_k"),
            ("self_attn.v_proj", "attn_v"),
            ("self_attn.o_proj", "attn_output"),
            ("post_attention_layernorm", "ffn_norm"),
            ("mlp.gate_proj", "ffn_gate"),
            ("mlp.up_proj", "ffn_up"),
            ("mlp.down_proj", "ffn_down"),
        ] {
            let sizes = vec![WIDTH; if name.ends_with("norm") { 1 } else { 2 }];
            let zeros = vec![0.0; sizes.iter().product()];
            tensors.push((format!("model.layers.0.{name}"), format!("blk.0.{in_gguf}"), sizes, zeros));
        }

        let model = Self { folder: tempdir().unwrap(), tensors };
        let config = json!({
            "model_type": "llama", "architectures": ["LlamaForCausalLM"], "vocab_size": VOCABULARY,
            "hidden_size": WIDTH, "intermediate_size": WIDTH, "num_hidden_layers": 1, "num_attention_heads": 2,
            "max_position_embeddings": CONTEXT, "tie_word_embeddings": false,
        });
        model.write("config.json", config.to_string());
        for file in ["tokenizer.json", "tokenizer_config.json"] {
            model.write(file, recorded_json("qwen", file).to_string());
        }
        model.save("model.safetensors", |_| true);
        model
    }

    /// It answers `H`.
    pub fn terse() -> Self {
        Self::new(&["H", "<|im_end|>"])
    }

    fn save(&self, file: &str, is_included: impl Fn(usize) -> bool) {
        let tensors = self.tensors.iter().enumerate().filter(|&(at, _)| is_included(at));
        let tensors = tensors.map(|(_, (name, _, sizes, values))| {
            (format!("{name}.weight"), DynTensor::from_slice(values, sizes).unwrap())
        });
        save_safetensors(self.path(file), tensors).unwrap();
    }

    /// Splits the weights into `0.safetensors` and `1.safetensors`.
    pub fn shard(&self) {
        fs::remove_file(self.path("model.safetensors")).unwrap();
        (0..2).for_each(|shard| self.save(&format!("{shard}.safetensors"), |at| at % 2 == shard));
        let places = self.tensors.iter().zip(0..);
        let places = places.map(|(tensor, at)| (format!("{}.weight", tensor.0), format!("{}.safetensors", at % 2)));
        self.write("model.safetensors.index.json", json!({ "weight_map": Value::from_iter(places) }).to_string());
    }

    /// The model as a GGUF file that has no template and names no stop token.
    pub fn bare_gguf(&self) -> GgufWriter {
        let file = with_kind(vocabulary_gguf("qwen"), "gpt2", "qwen2")
            .value("general.architecture", "llama")
            .value("llama.context_length", CONTEXT as u32)
            .value("llama.embedding_length", WIDTH as u32)
            .value("llama.feed_forward_length", WIDTH as u32)
            .value("llama.block_count", 1_u32)
            .value("llama.attention.head_count", 2_u32)
            .value("llama.attention.layer_norm_rms_epsilon", 1e-6_f32);
        self.tensors
            .iter()
            .fold(file, |file, (_, name, sizes, values)| file.floats(&format!("{name}.weight"), sizes, values))
    }

    pub fn gguf(&self) -> GgufWriter {
        let config = recorded_json("qwen", "tokenizer_config.json");
        self.bare_gguf().value("tokenizer.chat_template", config["chat_template"].as_str().unwrap())
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    pub fn write(&self, file: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(file), contents).unwrap();
    }

    /// Changes a JSON file.
    pub fn edit(&self, file: &str, change: impl FnOnce(&mut Value)) {
        let mut json = serde_json::from_slice(&fs::read(self.path(file)).unwrap()).unwrap();
        change(&mut json);
        self.write(file, json.to_string());
    }

    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let entries = fs::read_dir(&self.folder).unwrap().map(Result::unwrap);
        entries.map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap())).collect()
    }

    /// `chat` in the model's folder, which is its `--model` unless `arguments` give one.
    pub fn command(&self, arguments: &str) -> Command {
        let mut chat = Command::new(CHAT);
        chat.current_dir(&self.folder).env("HF_HUB_OFFLINE", "1").env("HF_HOME", self.path("cache"));
        if !arguments.contains("--model") {
            chat.args(["--model", "."]);
        }
        chat.args(arguments.split_whitespace()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        chat
    }

    /// Pipes `input` to `chat`, and gives its standard output and standard error.
    #[track_caller]
    pub fn converse(&self, arguments: &str, input: impl AsRef<[u8]>, status: i32) -> (String, String) {
        let mut chat = self.command(arguments).spawn().unwrap();
        chat.stdin.take().unwrap().write_all(input.as_ref()).unwrap();
        let output = chat.wait_with_output().unwrap();
        let [answers, notes] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "{answers}{notes}");
        (answers, notes)
    }

    /// The answer to one message.
    #[track_caller]
    pub fn answer(&self, arguments: &str) -> String {
        self.converse(&format!("--prompt you {arguments}"), "", 0).0
    }

    #[track_caller]
    pub fn assert_refused(&self, arguments: &str, cause: &str) {
        let (answers, notes) = self.converse(&format!("--prompt you {arguments}"), "", 1);
        assert!(answers.is_empty() && notes.contains(cause), "{answers}{notes}");
    }
}
