//! NumPy's format for several arrays: a zip archive of npy files.

mod sink;

use super::{
    Archive,
    archive::{Named, Source, check_distinct, default_expansion_limit, for_tensor, named},
    elements::Expected,
    file::{self, attempt_on, failed},
    kind::{FileKind, NPY_MAGIC},
    npy,
};
use crate::{
    DynTensor,
    error::{Error, Result, ensure, error},
};
use sink::{Failure, Sink};
use std::{
    borrow::Borrow,
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{self, BufReader, Read},
    path::Path,
};
use zip::{CompressionMethod, ZipArchive, ZipWriter, result::ZipError, write::SimpleFileOptions};

/// No deflate stream expands further, so a header that claims more is false.
const DEFLATE_FACTOR: u64 = 1032;
const SUFFIX: &str = ".npy";
/// Enough of a member to tell its kind.
const PEEK_BYTES: u64 = 512;
const EXPECTED: (&str, &[FileKind]) = ("an npz file", &[FileKind::NPZ, FileKind::ZIP]);

impl Archive {
    /// Opens a file that `numpy.savez` or `numpy.savez_compressed` wrote.
    ///
    /// As in NumPy, a member is an array if it holds one, with or without the suffix `.npy`. Other members are not
    /// listed, and loading one by name is an error that says what it is.
    ///
    /// A small file can expand a thousandfold, so one load may take at most 100 times the file's size, or 256 MiB
    /// if that is more. [`open_npz_with_limit`](Self::open_npz_with_limit) sets another limit.
    ///
    /// ```
    /// # use tenshape::{io, prelude::*};
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("data.npz");
    /// io::save_npz(&path, [("labels", tensor![3, 1].as_dyn())])?;
    /// assert_eq!(io::Archive::open_npz(&path)?.load::<shape![2], i64>("labels")?, tensor![3, 1]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn open_npz(path: impl AsRef<Path>) -> Result<Self> {
        Self::open("open_npz", path.as_ref(), EXPECTED, |file, length| {
            Npz::index(file, length, default_expansion_limit(length))
        })
    }

    /// As [`open_npz`](Self::open_npz), where one load may expand to `most_bytes`.
    ///
    /// ```
    /// # use tenshape::{io, prelude::*};
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("data.npz");
    /// io::save_npz_compressed(&path, [("x", zeros![1000].as_dyn())])?;
    /// assert!(io::Archive::open_npz_with_limit(&path, 1024)?.load_all().is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn open_npz_with_limit(path: impl AsRef<Path>, most_bytes: u64) -> Result<Self> {
        Self::open("open_npz", path.as_ref(), EXPECTED, |file, length| Npz::index(file, length, most_bytes))
    }
}

struct Npz {
    zip: ZipArchive<BufReader<File>>,
    length: u64,
    members: Vec<Member>,
    /// The members that are not arrays.
    others: BTreeMap<String, Option<FileKind>>,
    most_bytes: u64,
}

struct Member {
    name: String,
    index: usize,
    /// Once expanded.
    bytes: u64,
}

impl Npz {
    fn index(file: File, length: u64, most_bytes: u64) -> Result<Self> {
        let mut zip = ZipArchive::new(BufReader::new(file)).map_err(|error| match error {
            ZipError::InvalidArchive(cause) => error!(Format, "it is not an npz file, or is truncated: {cause}"),
            other => zip_failed(other),
        })?;
        let (mut members, mut others) = (Vec::new(), BTreeMap::new());
        for index in 0..zip.len() {
            let (name, bytes, is_possible) = {
                let member = zip.by_index_raw(index).map_err(zip_failed)?;
                let (bytes, packed) = (member.size(), member.compressed_size());
                let factor = if member.compression() == CompressionMethod::Stored { 1 } else { DEFLATE_FACTOR };
                let is_possible = packed <= length && bytes <= packed.saturating_mul(factor);
                (member.name().map_err(zip_failed)?.into_owned(), bytes, is_possible)
            };
            // A member that cannot be read may be an array, so it stays, and its load says what is wrong.
            if !name.ends_with(SUFFIX)
                && let Some(head) = peek(&mut zip, index).filter(|head| !head.starts_with(NPY_MAGIC))
            {
                others.insert(name, FileKind::of_bytes(&head));
                continue;
            }
            ensure!(is_possible, Format, "it is damaged: {name:?} claims {bytes} bytes, more than the file can hold");
            members.push(Member { name, index, bytes });
        }
        let has_arrays = zip.is_empty() || !members.is_empty();
        ensure!(has_arrays, Format, "it is a zip archive, but not an npz file: it holds no npy files");
        strip_suffixes(&mut members);
        Ok(Self { zip, length, members, others, most_bytes })
    }
}

/// The first bytes of a member.
fn peek(zip: &mut ZipArchive<BufReader<File>>, index: usize) -> Option<Vec<u8>> {
    let mut head = Vec::new();
    zip.by_index(index).ok()?.take(PEEK_BYTES).read_to_end(&mut head).ok().map(|_| head)
}

/// Names each array as NumPy does: `x.npy` is `x`, unless another member is called just that.
fn strip_suffixes(members: &mut [Member]) {
    let bare =
        BTreeSet::from_iter(members.iter().map(|member| &member.name).filter(|name| !name.ends_with(SUFFIX)).cloned());
    for member in members {
        if let Some(stem) = member.name.strip_suffix(SUFFIX).filter(|stem| !bare.contains(*stem)) {
            member.name = stem.to_owned();
        }
    }
}

impl Source for Npz {
    fn names(&self) -> Vec<String> {
        self.members.iter().map(|member| member.name.clone()).collect()
    }

    fn why_skipped(&self, name: &str) -> Option<String> {
        let kind = self.others.get(name)?;
        Some(kind.map_or_else(|| "it is not an array".into(), |kind| kind.instead_of("an array")))
    }

    /// A zip archive's index is at its end.
    fn end(&self, _position: usize) -> u64 {
        self.length
    }

    fn check_limits(&self, positions: &[usize]) -> Result<()> {
        let bytes = positions.iter().map(|&position| self.members[position].bytes).fold(0, u64::saturating_add);
        ensure!(
            bytes <= self.most_bytes,
            Format,
            "it expands to {bytes} bytes, above the limit of {}; if you trust it, use `open_npz_with_limit`",
            self.most_bytes
        );
        Ok(())
    }

    fn read(&mut self, position: usize, wanted: Expected) -> Result<DynTensor> {
        let Member { index, bytes, .. } = self.members[position];
        let mut member = self.zip.by_index(index).map_err(zip_failed)?.take(bytes.saturating_add(1));
        let tensor = npy::read(&mut member, bytes, wanted)?;
        // The checksum is compared only at the member's end.
        io::copy(&mut member, &mut io::sink()).map_err(failed)?;
        ensure!(member.limit() == 1, Format, "it is damaged: it does not hold the {bytes} bytes that it claims");
        Ok(tensor)
    }
}

fn zip_failed(error: ZipError) -> Error {
    if let ZipError::Io(error) = error { failed(error) } else { error!(Format, "{error}") }
}

/// Writes named tensors to a file that `numpy.load` reads, as `numpy.savez` does. NumPy has no `bf16`.
///
/// ```
/// # use tenshape::{io, prelude::*};
/// # let folder = tempfile::tempdir()?;
/// let (images, labels) = (rand![4, 28, 28], tensor![3, 1, 4, 1]);
/// io::save_npz(folder.path().join("data.npz"), [("images", images.as_dyn()), ("labels", labels.as_dyn())])?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn save_npz(
    path: impl AsRef<Path>,
    tensors: impl IntoIterator<Item = (impl AsRef<str>, impl Borrow<DynTensor>)>,
) -> Result<()> {
    save("save_npz", path.as_ref(), &named(tensors), CompressionMethod::Stored)
}

/// As [`save_npz`], with deflate, as `numpy.savez_compressed` does.
///
/// ```
/// # use tenshape::{io, prelude::*};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("data.npz");
/// io::save_npz_compressed(&path, [("x", zeros![100, 100].as_dyn())])?;
/// assert!(path.metadata()?.len() < 1000);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn save_npz_compressed(
    path: impl AsRef<Path>,
    tensors: impl IntoIterator<Item = (impl AsRef<str>, impl Borrow<DynTensor>)>,
) -> Result<()> {
    save("save_npz_compressed", path.as_ref(), &named(tensors), CompressionMethod::Deflated)
}

fn save(op: &'static str, path: &Path, tensors: &Named, method: CompressionMethod) -> Result<()> {
    // As NumPy does, so that a member may pass 4 GiB.
    let options = SimpleFileOptions::default().compression_method(method).large_file(true);
    attempt_on(op, path, || {
        check_distinct(tensors.iter().map(|(name, _)| name.as_str()))?;
        file::replace(path, |out| {
            let failure = Failure::default();
            let mut zip = ZipWriter::new(Sink::new(out, &failure));
            for (name, tensor) in tensors {
                let started = zip.start_file(format!("{name}{SUFFIX}"), options).map_err(zip_failed);
                for_tensor(name, started.and_then(|()| npy::write(tensor, &mut failure.reported_by(&mut zip))))?;
            }
            zip.finish().map_err(zip_failed)?;
            failure.take().map_err(failed)
        })
    })
}
