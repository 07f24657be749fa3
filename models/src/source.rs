//! Finds a model's files, in a folder or on the Hugging Face hub, and checks that each is of the right kind.

use crate::hub::Repository;
use anyhow::{Context, Result, bail, ensure};
use serde::de::{DeserializeOwned, IgnoredAny};
use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
};
use tenshape::{
    ErrorKind,
    io::{Archive, FileKind},
};

pub const CONFIG: &str = "config.json";
pub const WEIGHTS: &str = "model.safetensors";
const SHARD_INDEX: &str = "model.safetensors.index.json";

/// Where a model comes from.
pub enum Source {
    Folder(PathBuf),
    Hub(Repository),
}

impl Source {
    /// The folder called `model` if there is one, and otherwise the hub's repository of that name. `option` is the
    /// one that gave the name, and `files` are those that will be read.
    pub fn new(option: &str, model: &str, files: &[&str]) -> Result<Self> {
        let folder = PathBuf::from(model);
        if folder.is_dir() {
            return Ok(Self::Folder(folder));
        }
        ensure!(
            !folder.exists() && is_repository_name(model),
            "{model:?} is not a folder: give {option} the folder with the model's files, or its OWNER/NAME on the hub"
        );
        Repository::new(model, files).map(Self::Hub)
    }

    /// The contents of `config.json`.
    pub fn config<T: DeserializeOwned>(&mut self) -> Result<T> {
        let path = self.json(CONFIG)?;
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(&path)?)?);
        read().with_context(|| format!("cannot read {} as this model's config", path.display()))
    }

    /// The path of a file that holds a JSON object.
    pub fn json(&mut self, file: &str) -> Result<PathBuf> {
        self.file(file, |path| check_json(path).with_context(|| format!("cannot read {}", path.display())))
    }

    /// The path of `model.safetensors`, or of the index if a folder has shards in its place.
    pub fn weights(&mut self) -> Result<PathBuf> {
        let has = |file| matches!(&*self, Self::Folder(folder) if folder.join(file).is_file());
        let file = if !has(WEIGHTS) && has(SHARD_INDEX) { SHARD_INDEX } else { WEIGHTS };
        self.file(file, |path| match Archive::open_safetensors(path) {
            Err(error) if error.kind() == ErrorKind::Format => Err(error.into()),
            // Any other error is not the fault of the contents, and the load reports it.
            _ => Ok(()),
        })
    }

    fn file(&mut self, file: &str, check: impl Fn(&Path) -> Result<()>) -> Result<PathBuf> {
        match self {
            Self::Folder(folder) => {
                let path = folder.join(file);
                ensure!(path.is_file(), "{} has no {file}: {}", folder.display(), how_to_get(file, folder));
                check(&path).map(|()| path)
            }
            Self::Hub(repository) => repository.file(file, check),
        }
    }
}

fn how_to_get(file: &str, folder: &Path) -> &'static str {
    if file == WEIGHTS && folder.join("pytorch_model.bin").is_file() {
        "it has PyTorch's pickle, which must be saved as safetensors"
    } else {
        "copy it from the model's repository"
    }
}

fn check_json(path: &Path) -> Result<()> {
    if let Some(kind) = FileKind::of_file(path).filter(|&kind| kind != FileKind::JSON) {
        bail!(kind.instead_of("the model's JSON file"));
    }
    serde_json::from_slice::<HashMap<String, IgnoredAny>>(&fs::read(path)?).map(drop).context("it is not a JSON object")
}

fn is_repository_name(text: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|letter: char| letter.is_ascii_alphanumeric())
            && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
    };
    text.split_once('/').is_some_and(|(owner, name)| is_part(owner) && is_part(name))
}
