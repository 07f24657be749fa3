//! What the formats with several named tensors have in common.

use super::{
    elements::Expected,
    file::{self, attempt_on},
    kind::{self, FileKind},
    watch::ChangeDetector,
};
use crate::{
    DynTensor, Element, Shape, Tensor,
    error::{Result, error},
    lock::lock,
};
use std::{
    borrow::Borrow,
    collections::{BTreeMap, BTreeSet},
    fmt,
    fs::File,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard},
};
use tenshape_macros::on_demand;

/// An open npz, safetensors or PyTorch file, or a model's shards. Opening reads only its index, and each load reads only that tensor.
///
/// Integer types that tensors lack are widened: 8 and 16 bits to `i32`, or to `i64` if the type asks for that, and
/// `u32` to `i64`. So is `u64`, if every value fits.
///
/// The file may be renamed, replaced by a save or deleted while it is open, and loads still give its old tensors.
/// If it is overwritten in place, as `cp` does, a load is an error.
///
/// ```
/// use tenshape::{io, prelude::*};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("model.safetensors");
///
/// io::save_safetensors(&path, [("weight", ones![2, 3].as_dyn()), ("bias", zeros![2].as_dyn())])?;
///
/// let archive = io::Archive::open_safetensors(&path)?;
/// assert!(archive.names().eq(["bias", "weight"]));
/// let weight: Tensor<shape![2, 3]> = archive.load("weight")?;
/// assert_eq!(archive.load_dyn("weight")?, weight.into_dyn());
/// assert_eq!(archive.load_all()?["bias"].size(), [2]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Archive {
    path: PathBuf,
    /// Each name's position in the source.
    positions: BTreeMap<String, usize>,
    metadata: BTreeMap<String, String>,
    /// One lock for both, since they share the file's position.
    reader: Mutex<(Box<dyn Source>, ChangeDetector)>,
}

/// One format's reader.
pub(super) trait Source: Send {
    /// The name of each tensor, by position.
    fn names(&self) -> Vec<String>;

    fn metadata(&self) -> BTreeMap<String, String> {
        BTreeMap::new()
    }

    /// Why the file's entry called `name` is not among the tensors, if it has one.
    fn why_skipped(&self, _name: &str) -> Option<String> {
        None
    }

    /// How far into the file a tensor and its description reach.
    fn end(&self, position: usize) -> u64;

    /// Checks that these tensors may be loaded together.
    fn check_limits(&self, _positions: &[usize]) -> Result<()> {
        Ok(())
    }

    fn read(&mut self, position: usize, wanted: Expected) -> Result<DynTensor>;
}

#[on_demand(unoptimized)]
impl Archive {
    /// `index` gets the file and its length. `expected` and `accepted` are as for [`kind::expecting`].
    pub(super) fn open<S: Source + 'static>(
        op: &'static str,
        path: &Path,
        (expected, accepted): (&str, &[FileKind]),
        index: impl FnOnce(File, u64) -> Result<S>,
    ) -> Result<Self> {
        attempt_on(op, path, || {
            let (file, length) = file::open(path)?;
            let watch = ChangeDetector::new(&file)?;
            let source = kind::expecting(path, expected, accepted, || index(file, length))?;
            let names = source.names();
            check_distinct(names.iter().map(String::as_str))?;
            let (positions, metadata) = (names.into_iter().zip(0..).collect(), source.metadata());
            Ok(Self { path: path.to_owned(), positions, metadata, reader: Mutex::new((Box::new(source), watch)) })
        })
    }

    /// The names of the tensors, sorted.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.positions.keys().map(String::as_str)
    }

    /// The text that a safetensors file keeps beside its tensors. Other formats have none.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.metadata
    }

    /// Reads one tensor. Another shape or dtype is an error, found before the elements are read.
    pub fn load<S: Shape, T: Element>(&self, name: &str) -> Result<Tensor<S, T>> {
        attempt_on("load", &self.path, || self.read(name, Expected::of::<S, T>())).map(Tensor::trusted)
    }

    /// Reads one tensor, whatever its shape and dtype.
    pub fn load_dyn(&self, name: &str) -> Result<DynTensor> {
        attempt_on("load_dyn", &self.path, || self.read(name, Expected::ANY))
    }

    /// Reads every tensor.
    pub fn load_all(&self) -> Result<BTreeMap<String, DynTensor>> {
        attempt_on("load_all", &self.path, || {
            self.check_limits(&Vec::from_iter(0..self.positions.len()))?;
            // In the file's own order, which a disk reads fastest.
            let (mut names, mut tensors) = (vec![""; self.positions.len()], BTreeMap::new());
            for (name, &position) in &self.positions {
                names[position] = name;
            }
            for name in names {
                tensors.insert(name.to_owned(), self.read(name, Expected::ANY)?);
            }
            Ok(tensors)
        })
    }

    fn reader(&self) -> MutexGuard<'_, (Box<dyn Source>, ChangeDetector)> {
        // Every read seeks first, so a panic in one cannot affect the next.
        lock(&self.reader)
    }

    pub(super) fn check_limits(&self, positions: &[usize]) -> Result<()> {
        self.reader().0.check_limits(positions)
    }

    pub(super) fn position_of(&self, name: &str) -> Result<usize> {
        const MAX_LISTED: usize = 8;
        self.positions.get(name).copied().ok_or_else(|| {
            if let Some(cause) = self.reader().0.why_skipped(name) {
                return error!(Format, "member {name:?}: {cause}");
            }
            let listed = Vec::from_iter(self.names().take(MAX_LISTED));
            let rest = self.positions.len() - listed.len();
            let more = if rest > 0 { format!(" and {rest} more") } else { String::new() };
            error!(Value, "it has no tensor named {name:?}, only {listed:?}{more}")
        })
    }

    fn read(&self, name: &str, wanted: Expected) -> Result<DynTensor> {
        for_tensor(name, self.read_at(self.position_of(name)?, wanted))
    }

    pub(super) fn read_at(&self, position: usize, wanted: Expected) -> Result<DynTensor> {
        let (source, watch) = &mut *self.reader();
        let outcome = source.check_limits(&[position]).and_then(|()| source.read(position, wanted));
        // After the read, so that a write during it counts too. A change also explains any error from the read.
        watch.check(source.end(position)).and(outcome)
    }
}

/// How many bytes one load may make from a file of this length, in a format that can hold less than it describes.
#[cfg(any(feature = "npz", feature = "pytorch"))]
#[on_demand(unoptimized)]
pub(super) fn default_expansion_limit(length: u64) -> u64 {
    length.saturating_mul(100).max(256 << 20)
}

#[on_demand(unoptimized)]
impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Archive").field("path", &self.path).field("names", &self.positions.keys()).finish()
    }
}

/// Adds the tensor's name to an error.
pub(super) fn for_tensor<T>(name: &str, outcome: Result<T>) -> Result<T> {
    outcome.map_err(|error| error.about(format_args!("tensor {name:?}")))
}

pub(super) type Named = Vec<(String, DynTensor)>;

/// The tensors to save, in a form that is not generic.
pub(super) fn named(tensors: impl IntoIterator<Item = (impl AsRef<str>, impl Borrow<DynTensor>)>) -> Named {
    tensors.into_iter().map(|(name, tensor)| (name.as_ref().to_owned(), tensor.borrow().detach())).collect()
}

pub(super) fn check_distinct<'a>(mut names: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut seen = BTreeSet::new();
    names.find(|name| !seen.insert(*name)).map_or(Ok(()), |name| Err(error!(Value, "two tensors are named {name:?}")))
}
