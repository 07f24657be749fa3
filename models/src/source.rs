//! Finds a model's files, in a folder or on the Hugging Face hub, and checks that each is of the right kind.

use crate::hub::Repository;
use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use std::{
    collections::{BTreeSet, HashMap},
    fs,
    path::{Component, Path, PathBuf},
};
use tenshape::{
    ErrorKind,
    io::{Archive, FileKind, Gguf},
};

pub const CONFIG: &str = "config.json";
pub const TOKENIZER: &str = "tokenizer.json";
pub const WEIGHTS: &str = "model.safetensors";
const SHARD_INDEX: &str = "model.safetensors.index.json";

/// Where a model comes from.
pub enum Source {
    Folder(PathBuf),
    Hub(Repository),
}

impl Source {
    /// The folder called `model` if there is one, and otherwise the hub's repository of that name. `option` is the
    /// one that gave the name, and `files` are those that must be there.
    pub fn new(option: &str, model: &str, files: &[&str]) -> Result<Self> {
        let folder = PathBuf::from(model);
        if folder.is_dir() {
            return Ok(Self::Folder(folder));
        }
        ensure!(
            !folder.exists() && is_repository_name(model),
            "{model:?} is not a folder: give {option} the folder with the model's files, or its OWNER/NAME on the hub"
        );
        let has =
            |folder: &Path, file| folder.join(file).exists() || (file == WEIGHTS && folder.join(SHARD_INDEX).exists());
        Ok(Self::Hub(Repository::new(model, |folder| files.iter().all(|&file| has(folder, file)))))
    }

    /// The contents of `config.json`.
    pub fn config<T: DeserializeOwned>(&mut self) -> Result<T> {
        let path = self.json(CONFIG)?;
        read_json(&path).with_context(|| format!("cannot read {} as this model's config", path.display()))
    }

    /// The path of a file that holds a JSON object.
    pub fn json(&mut self, file: &str) -> Result<PathBuf> {
        self.file(file, check_json)
    }

    /// The contents of a file that holds a JSON object, if the model has it.
    pub fn optional_json<T: DeserializeOwned>(&mut self, file: &str) -> Result<Option<T>> {
        let Some(path) = self.optional_file(file, check_json)? else { return Ok(None) };
        read_json(&path).with_context(|| format!("cannot read {}", path.display()))
    }

    /// The path of `model.safetensors`, or of the index if the model has shards in its place.
    pub fn weights(&mut self) -> Result<PathBuf> {
        if let Some(path) = self.optional_file(WEIGHTS, check_safetensors)? {
            return Ok(path);
        }
        let Some(index) = self.optional_file(SHARD_INDEX, |path| shard_names(path).map(drop))? else {
            return self.file(WEIGHTS, check_safetensors);
        };
        for shard in shard_names(&index)? {
            self.file(&shard, check_safetensors)?;
        }
        Ok(index)
    }

    /// The path of a file that passes `check`, if the model has it.
    pub fn optional_file(&mut self, file: &str, check: impl Fn(&Path) -> Result<()>) -> Result<Option<PathBuf>> {
        match self {
            Self::Folder(folder) if !folder.join(file).exists() => Ok(None),
            Self::Folder(_) => self.file(file, check).map(Some),
            Self::Hub(repository) => repository.optional_file(file, check),
        }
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

/// The file called `model` if there is one, and otherwise the hub's, if the name is `OWNER/NAME/FILE.gguf`. `None`
/// means that it does not name a single file.
pub fn gguf_file(model: &str) -> Result<Option<PathBuf>> {
    let path = Path::new(model);
    if path.exists() || path.extension().is_none_or(|extension| !extension.eq_ignore_ascii_case("gguf")) {
        return Ok(path.is_file().then(|| path.to_owned()));
    }
    let parts = model.match_indices('/').nth(1).map(|(slash, _)| (&model[..slash], &model[slash + 1..]));
    let Some((name, file)) = parts.filter(|(name, file)| is_repository_name(name) && is_within_folder(file)) else {
        bail!("there is no file {model:?}: give --model its path, or its OWNER/NAME/FILE.gguf on the hub");
    };
    let mut repository = Repository::new(name, |folder| folder.join(file).exists());
    repository.file(file, |path| fault_of_contents(Gguf::open(path))).map(Some)
}

/// The contents of a JSON file, which an editor may have given a byte order mark.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = fs::read(path)?;
    Ok(serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))?)
}

fn shard_names(index: &Path) -> Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: HashMap<String, String>,
    }
    let Index { weight_map } =
        read_json(index).with_context(|| format!("cannot read {} as an index of shards", index.display()))?;
    let mut names = BTreeSet::new();
    for name in weight_map.into_values() {
        ensure!(is_within_folder(&name), "{} names {name:?}, which is not a file in its folder", index.display());
        names.insert(name);
    }
    Ok(names)
}

/// A download must not be written outside the model's folder in the cache.
fn is_within_folder(file: &str) -> bool {
    !file.is_empty()
        && Path::new(file).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

fn check_safetensors(path: &Path) -> Result<()> {
    fault_of_contents(Archive::open_safetensors(path))
}

fn fault_of_contents<T>(opened: tenshape::Result<T>) -> Result<()> {
    match opened {
        Err(error) if error.kind() == ErrorKind::Format => Err(error.into()),
        // Any other error is not the fault of the contents, and the load reports it.
        _ => Ok(()),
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
    let checked = match FileKind::of_file(path).filter(|&kind| kind != FileKind::JSON) {
        Some(kind) => Err(anyhow!(kind.instead_of("the model's JSON file"))),
        None => read_json::<HashMap<String, IgnoredAny>>(path).map(drop).context("it is not a JSON object"),
    };
    checked.with_context(|| format!("cannot read {}", path.display()))
}

fn is_repository_name(text: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|letter: char| letter.is_ascii_alphanumeric())
            && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
    };
    text.split_once('/').is_some_and(|(owner, name)| is_part(owner) && is_part(name))
}
