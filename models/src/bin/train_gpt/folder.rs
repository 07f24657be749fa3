//! A run's folder: its checkpoint, and the model, table and plot that are made from that.

use crate::{State, history::History, settings::Settings, start::Start};
use anyhow::{Context, Result, bail, ensure};
use models::source::{CONFIG, TOKENIZER, WEIGHTS};
use networks::gpt2::Gpt2;
use serde_json::json;
use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use tenshape::io::{Archive, save_safetensors_with};
use tenshape::optim::{AdamW, Optimizer};
use tenshape::{Generator, distributed::World, nn::Module, prelude::*};

const CHECKPOINT: &str = "checkpoint.safetensors";
const TABLE: &str = "losses.csv";
const PLOT: &str = "loss.svg";
/// The checkpoint is replaced first, so the others never exist without one.
const FILES: [&str; 6] = [CHECKPOINT, WEIGHTS, CONFIG, TOKENIZER, TABLE, PLOT];
/// Files are written in here, and moved out once all are whole. The next run deletes what a kill has left.
const DRAFTS: &str = ".saving";
const LOCK: &str = ".lock";

pub struct Folder {
    path: PathBuf,
    settings: Settings,
    /// Only rank 0 has it, and writes. The system releases it when the process ends, however that happens.
    lock: Option<File>,
}

impl Folder {
    /// Refuses a folder that has another run's checkpoint, or someone's files that a save would replace.
    pub fn check(path: &Path, settings: &Settings) -> Result<()> {
        let checkpoint = path.join(CHECKPOINT);
        if checkpoint.exists() {
            let check = || settings.check_against(Archive::open_safetensors(&checkpoint)?.metadata());
            return check().with_context(|| format!("cannot resume from {}", checkpoint.display()));
        }
        let taken = Vec::from_iter(FILES.into_iter().filter(|file| path.join(file).exists()));
        ensure!(
            taken.is_empty(),
            "{} has no checkpoint to resume, and a new run would replace its {}: choose another --out",
            path.display(),
            taken.join(", ")
        );
        Ok(())
    }

    /// Makes the folder if need be, and keeps other runs out of it.
    pub fn open(path: &Path, settings: Settings, world: &World) -> Result<Self> {
        if world.rank() > 0 {
            return Ok(Self { path: path.to_owned(), settings, lock: None });
        }
        let name = path.display();
        let lock = fs::create_dir_all(path).and_then(|()| File::create(path.join(LOCK)));
        let lock = lock.with_context(|| format!("cannot write to the folder {name}; choose another --out"))?;
        // Some network file systems have no locks, which is no reason to refuse them.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another run is using {name}: stop it, or choose another --out");
        }
        // Another run may have come and gone since the first check.
        Self::check(path, &settings)?;
        _ = fs::remove_dir_all(path.join(DRAFTS));
        Ok(Self { path: path.to_owned(), settings, lock: Some(lock) })
    }

    pub fn has_checkpoint(&self) -> bool {
        self.path.join(CHECKPOINT).exists()
    }

    /// Restores the model, the optimisers and this thread's random generator, and returns the history.
    pub fn load<T: Float>(&self, model: &mut Gpt2<T>, decayed: &mut AdamW, undecayed: &mut AdamW) -> Result<History> {
        let path = self.path.join(CHECKPOINT);
        let mut load = || {
            let archive = Archive::open_safetensors(&path)?;
            let part = |prefix: &str| {
                let names = archive.names().filter_map(|name| Some((name, name.strip_prefix(prefix)?)));
                names.map(|(name, key)| Ok((key.to_owned(), archive.load_dyn(name)?))).collect::<Result<_>>()
            };
            decayed.load_state_dict(part("decayed.")?)?;
            undecayed.load_state_dict(part("undecayed.")?)?;
            model.load_state_dict(part("model.")?)?;
            let words = archive.load::<shape![2], i64>("generator")?.to_vec();
            Generator::from_state([words[0], words[1]].map(i64::cast_unsigned)).make_current();
            History::from_tensor(&archive.load_dyn("history")?)
        };
        load().with_context(|| format!("cannot resume from {}", path.display()))
    }

    /// Every rank must call it, since each may hold a share of the optimisers' state.
    pub fn save<T: Float>(&self, state: &State<T>, start: &Start) -> Result<()> {
        let parts = [
            ("model", state.model.state_dict()),
            ("decayed", state.decayed.state_dict()),
            ("undecayed", state.undecayed.state_dict()),
        ];
        if self.lock.is_none() {
            return Ok(());
        }
        let drafts = self.path.join(DRAFTS);
        let save = || {
            fs::create_dir(&drafts)?;
            self.write_checkpoint(&drafts.join(CHECKPOINT), parts, &state.history)?;
            state.model.save(&drafts.join(WEIGHTS))?;
            let mut config = json!(start.config);
            (config["model_type"], config["bos_token_id"]) = (json!("gpt2"), json!(start.config.eos_token_id));
            fs::write(drafts.join(CONFIG), format!("{config:#}\n"))?;
            start.tokenizer.save(drafts.join(TOKENIZER), false).map_err(anyhow::Error::from_boxed)?;
            fs::write(drafts.join(TABLE), state.history.to_csv())?;
            state.history.plot(&drafts.join(PLOT))?;
            anyhow::Ok(FILES.iter().try_for_each(|file| fs::rename(drafts.join(file), self.path.join(file)))?)
        };
        let outcome = save();
        _ = fs::remove_dir_all(&drafts);
        outcome.with_context(|| format!("cannot save step {} in {}", state.history.steps(), self.path.display()))
    }

    fn write_checkpoint(
        &self,
        path: &Path,
        parts: [(&str, BTreeMap<String, DynTensor>); 3],
        history: &History,
    ) -> Result<()> {
        let generator = DynTensor::from_slice(&Generator::current().state().map(u64::cast_signed), &[2])?;
        let mut tensors = vec![("generator".to_owned(), generator), ("history".to_owned(), history.to_tensor()?)];
        for (prefix, part) in parts {
            tensors.extend(part.into_iter().map(|(name, tensor)| (format!("{prefix}.{name}"), tensor)));
        }
        Ok(save_safetensors_with(path, tensors, self.settings.to_metadata())?)
    }
}
