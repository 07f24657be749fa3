//! What decides a run's result. A checkpoint records it, so that only the same run is resumed.

use crate::{options::Options, start::Start};
use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};
use std::{collections::BTreeMap, fs};
use tenshape::{distributed::World, tensor};

const METADATA_KEY: &str = "train_gpt";
/// Of the checkpoint's layout.
const VERSION: u64 = 1;

/// Values by the name of the option that sets them.
pub struct Settings(Map<String, Value>);

impl Settings {
    pub fn new(options: &Options, start: &Start, text: &str) -> Result<Self> {
        let (recipe, config) = (&options.recipe, &start.config);
        let warmup = recipe.warmup();
        ensure!(warmup <= recipe.steps, "--warmup is {warmup}, which is more than the {} --steps", recipe.steps);
        // A folder can be spelled in many ways.
        let full_name =
            |model: &String| fs::canonicalize(model).map_or(model.clone(), |path| path.display().to_string());
        let vocabulary = BTreeMap::from_iter(start.tokenizer.get_vocab(true));
        let mut settings: Map<_, _> = serde_json::from_value(json!(recipe))?;
        let others = [
            ("text", describe(text.len(), "bytes", text)),
            ("model", json!(options.network.model.as_ref().map(full_name))),
            ("tokenizer", describe(vocabulary.len(), "tokens", &json!(vocabulary).to_string())),
            ("layers", json!(config.n_layer)),
            ("heads", json!(config.n_head)),
            ("width", json!(config.n_embd)),
            ("context", json!(start.context)),
            ("warmup", json!(warmup)),
        ];
        settings.extend(others.map(|(name, value)| (name.to_owned(), value)));
        // As text, since parsing JSON can change the last bit of a float.
        settings.values_mut().for_each(|value| *value = as_text(value).into());
        Ok(Self(settings))
    }

    /// Fails unless every rank has these settings. Machines may have different files under one name.
    pub fn check_ranks(&self, world: &World) -> Result<()> {
        let checksum = i64::from(crc32fast::hash(json!(self.0).to_string().as_bytes()));
        let all = world.all_gather(&tensor![checksum], world.size())?.to_vec();
        let others = Vec::from_iter((0..all.len()).filter(|&rank| all[rank] != all[0]));
        ensure!(others.is_empty(), "the ranks {others:?} have another text, model or recipe than rank 0");
        Ok(())
    }

    pub fn to_metadata(&self) -> [(&'static str, String); 1] {
        [(METADATA_KEY, json!({ "version": VERSION, "settings": self.0 }).to_string())]
    }

    /// Fails, with each difference, unless a checkpoint's metadata has these settings.
    pub fn check_against(&self, metadata: &BTreeMap<String, String>) -> Result<()> {
        let saved: Value = serde_json::from_str(metadata.get(METADATA_KEY).context("train_gpt did not write it")?)?;
        let version = &saved["version"];
        ensure!(*version == VERSION, "it is in version {version}, and this release reads version {VERSION}");
        let changed = self.0.iter().filter(|&(name, value)| saved["settings"][name] != *value);
        let differences = String::from_iter(changed.map(|(name, value)| {
            let option = if name == "text" { "the text".into() } else { format!("--{name}") };
            format!("\n  {option} was {}, and is now {}", as_text(&saved["settings"][name]), as_text(value))
        }));
        ensure!(
            differences.is_empty(),
            "it is from another run:{differences}\nRepeat that run's options to resume it, or choose another --out. To \
             start from its weights, also give its folder as --model."
        );
        Ok(())
    }
}

fn describe(count: usize, unit: &str, contents: &str) -> Value {
    format!("{count} {unit} with the checksum {:08x}", crc32fast::hash(contents.as_bytes())).into()
}

fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => "not given".into(),
        other => other.to_string(),
    }
}
