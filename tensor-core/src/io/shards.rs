//! A model in several files, with an index in JSON that says which file holds each tensor.

use super::{Archive, archive::Source, elements::Expected, file::failed, kind::FileKind};
use crate::{
    DynTensor,
    error::{Result, bail, ensure, error},
};
use serde_json::Value;
use std::{
    collections::BTreeMap,
    fs::File,
    io::Read,
    path::{Component, Path, PathBuf},
};
use tenshape_macros::on_demand;

/// How Hugging Face ends an index's name, as in `model.safetensors.index.json`.
const INDEX_SUFFIX: &str = "index.json";
/// Room for over 500,000 tensors.
const MAX_INDEX_BYTES: u64 = 64 << 20;

/// Opens one file for the named op.
type OpenFile<'a> = &'a dyn Fn(&'static str, &Path) -> Result<Archive>;

/// Opens the shards that `path` lists if it is named as an index, and otherwise the file itself.
#[on_demand]
pub(super) fn open(op: &'static str, path: &Path, open_file: OpenFile<'_>) -> Result<Archive> {
    if !path.as_os_str().as_encoded_bytes().ends_with(INDEX_SUFFIX.as_bytes()) {
        return open_file(op, path);
    }
    let open_shard = |name: &str| open_file(op, &path.with_file_name(name));
    let expected = ("an index of shards", &[FileKind::SHARD_INDEX, FileKind::JSON][..]);
    Archive::open(op, path, expected, |file, length| Shards::index(file, length, &open_shard))
}

struct Shards {
    /// Each with its file's name.
    archives: Vec<(String, Archive)>,
    /// Each tensor's name, and which archive holds it.
    tensors: Vec<(String, usize)>,
}

#[on_demand]
impl Shards {
    fn index(mut file: File, length: u64, open_shard: &dyn Fn(&str) -> Result<Archive>) -> Result<Self> {
        ensure!(
            length <= MAX_INDEX_BYTES,
            Format,
            "an index of {length} bytes is above the limit of {MAX_INDEX_BYTES}"
        );
        let mut text = String::new();
        file.read_to_string(&mut text).map_err(failed)?;
        let index: Value =
            text.trim_start_matches('\u{feff}').parse().map_err(|error| error!(Format, "it is damaged: {error}"))?;
        let Some(weight_map) = index["weight_map"].as_object() else {
            bail!(Format, "it is not an index of shards: it has no \"weight_map\"");
        };
        let (mut shards, mut numbers) = (Self { archives: Vec::new(), tensors: Vec::new() }, BTreeMap::new());
        for (name, file) in weight_map {
            let Some(file) = file.as_str().filter(|file| is_within_folder(file)) else {
                bail!(Format, "it puts {name:?} in {file}, which is not a file in the index's folder");
            };
            // Without a leading `./`, so that one file is opened once however it is spelled.
            let parts = Path::new(file).components().filter(|part| *part != Component::CurDir);
            let number = *numbers.entry(PathBuf::from_iter(parts)).or_insert(shards.archives.len());
            if number == shards.archives.len() {
                shards.archives.push((file.to_owned(), open_shard(file)?));
            }
            let is_there = shards.archives[number].1.position_of(name).is_ok();
            ensure!(is_there, Format, "it puts {name:?} in {file:?}, which has no such tensor");
            shards.tensors.push((name.clone(), number));
        }
        Ok(shards)
    }
}

/// A downloaded index must not be able to name the machine's other files.
#[on_demand]
fn is_within_folder(file: &str) -> bool {
    !file.is_empty()
        && Path::new(file).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

#[on_demand]
impl Source for Shards {
    fn names(&self) -> Vec<String> {
        self.tensors.iter().map(|(name, _)| name.clone()).collect()
    }

    fn metadata(&self) -> BTreeMap<String, String> {
        self.archives.first().map(|(_, archive)| archive.metadata().clone()).unwrap_or_default()
    }

    /// The index has been read whole, and each shard watches its own file.
    fn end(&self, _position: usize) -> u64 {
        0
    }

    fn check_limits(&self, positions: &[usize]) -> Result<()> {
        let mut by_archive = vec![Vec::new(); self.archives.len()];
        for &position in positions {
            let (name, number) = &self.tensors[position];
            by_archive[*number].push(self.archives[*number].1.position_of(name)?);
        }
        for ((file, archive), positions) in self.archives.iter().zip(&by_archive) {
            archive.check_limits(positions).map_err(|error| error.about(file))?;
        }
        Ok(())
    }

    fn read(&mut self, position: usize, wanted: Expected) -> Result<DynTensor> {
        let (name, number) = &self.tensors[position];
        let (file, archive) = &self.archives[*number];
        archive.read_at(archive.position_of(name)?, wanted).map_err(|error| error.about(file))
    }
}
