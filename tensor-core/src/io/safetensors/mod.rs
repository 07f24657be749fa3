//! Hugging Face's format. It is a header's length, the header, and then the elements.
//!
//! The file is read and not mapped, since a map turns another process's truncation into a crash.

mod header;

use super::{
    Archive,
    archive::{Named, Source, check_distinct, for_tensor, named},
    elements::{self, Contents, Expected},
    file::{self, attempt_on, failed},
    kind::FileKind,
    shards,
};
use crate::{
    DynTensor,
    error::{Result, ensure},
    layout::checked_sizes,
};
use header::Header;
use std::{
    borrow::Borrow,
    cmp::Reverse,
    collections::BTreeMap,
    fs::File,
    io::{Read, Seek, SeekFrom, Write},
    path::Path,
};
use tenshape_macros::on_demand;

/// Room for over 100,000 tensors. Parsing takes many times a header's size in memory.
const MAX_HEADER_BYTES: u64 = 16 << 20;
/// The size of the number that opens the file, which is the header's length.
const LENGTH_BYTES: usize = size_of::<u64>();

impl Archive {
    /// Opens a safetensors file, whose header may take up to 16 MiB.
    ///
    /// If the path ends in `index.json`, as `model.safetensors.index.json` does, it opens the shards which that index
    /// lists, as one archive.
    ///
    /// ```
    /// # use tenshape::io;
    /// let error = io::Archive::open_safetensors("no/such.safetensors").unwrap_err();
    /// assert!(error.to_string().starts_with("open_safetensors: no/such.safetensors: "));
    /// ```
    pub fn open_safetensors(path: impl AsRef<Path>) -> Result<Self> {
        let expected = ("a safetensors file", &[FileKind::SAFETENSORS][..]);
        shards::open("open_safetensors", path.as_ref(), &|op, path| Self::open(op, path, expected, Safetensors::index))
    }
}

struct Safetensors {
    file: File,
    header: Header,
    data_start: u64,
}

#[on_demand(unoptimized)]
impl Safetensors {
    fn index(mut file: File, length: u64) -> Result<Self> {
        let mut opening = [0; LENGTH_BYTES + 1];
        file.read_exact(&mut opening).map_err(failed)?;
        let [header_bytes @ .., first] = opening;
        let is_json = first == b'{' || first.is_ascii_whitespace();
        ensure!(is_json, Format, "it is not a safetensors file: it does not open with a JSON header");
        let header_bytes = u64::from_le_bytes(header_bytes);
        check_header_size(header_bytes)?;
        let data_start = LENGTH_BYTES as u64 + header_bytes;
        ensure!(data_start <= length, Format, "it is truncated inside the header, which claims {header_bytes} bytes");

        let mut text = vec![0; header_bytes as usize];
        (&[first][..]).chain(&mut file).read_exact(&mut text).map_err(failed)?;
        let header = Header::parse(&text)?;
        let (needed, available) = (header.data_bytes(), length - data_start);
        let fault = if needed > available { "truncated" } else { "damaged" };
        ensure!(
            needed == available,
            Format,
            "it is {fault}: the header claims {needed} bytes of data, but there are {available}"
        );
        Ok(Self { file, header, data_start })
    }
}

#[on_demand(unoptimized)]
fn check_header_size(bytes: u64) -> Result<()> {
    ensure!(bytes <= MAX_HEADER_BYTES, Format, "a header of {bytes} bytes is above the limit of {MAX_HEADER_BYTES}");
    Ok(())
}

#[on_demand(unoptimized)]
impl Source for Safetensors {
    fn names(&self) -> Vec<String> {
        self.header.entries.iter().map(|entry| entry.name.clone()).collect()
    }

    fn metadata(&self) -> BTreeMap<String, String> {
        self.header.metadata.clone()
    }

    fn end(&self, position: usize) -> u64 {
        self.data_start + self.header.entries[position].end
    }

    fn read(&mut self, position: usize, wanted: Expected) -> Result<DynTensor> {
        let entry = &self.header.entries[position];
        let (stored, sizes) = (entry.stored_type()?, checked_sizes(&entry.shape)?);
        let contents = Contents { stored, big_endian: false, sizes, column_major: false };
        self.file.seek(SeekFrom::Start(self.data_start + entry.start)).map_err(failed)?;
        contents.read(&mut self.file, entry.end - entry.start, wanted)
    }
}

/// Writes named tensors to a safetensors file. The same tensors and metadata give the same bytes, in any order.
///
/// ```
/// # use tenshape::{io, prelude::*};
/// # let folder = tempfile::tempdir()?;
/// let weight = randn![10, 784, dtype = bf16];
/// io::save_safetensors(folder.path().join("model.safetensors"), [("fc.weight", weight.as_dyn())])?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn save_safetensors(
    path: impl AsRef<Path>,
    tensors: impl IntoIterator<Item = (impl AsRef<str>, impl Borrow<DynTensor>)>,
) -> Result<()> {
    save(path.as_ref(), named(tensors), &BTreeMap::new())
}

/// As [`save_safetensors`], with text for [`Archive::metadata`] to give back.
///
/// ```
/// # use tenshape::{io, prelude::*};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("model.safetensors");
/// io::save_safetensors_with(&path, [("bias", zeros![2].as_dyn())], [("format", "pt")])?;
/// assert_eq!(io::Archive::open_safetensors(&path)?.metadata()["format"], "pt");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn save_safetensors_with(
    path: impl AsRef<Path>,
    tensors: impl IntoIterator<Item = (impl AsRef<str>, impl Borrow<DynTensor>)>,
    metadata: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
) -> Result<()> {
    let metadata = metadata.into_iter().map(|(key, value)| (key.as_ref().into(), value.as_ref().into()));
    save(path.as_ref(), named(tensors), &metadata.collect())
}

#[on_demand(unoptimized)]
fn save(path: &Path, mut tensors: Named, metadata: &BTreeMap<String, String>) -> Result<()> {
    // The widest first, so that a reader which maps the file finds every tensor aligned.
    tensors.sort_by_key(|(name, tensor)| (Reverse(tensor.dtype().itemsize()), name.clone()));
    attempt_on("save_safetensors", path, || {
        let header = header(&tensors, metadata)?;
        file::replace(path, |out| {
            out.write_all(&(header.len() as u64).to_le_bytes())
                .and_then(|()| out.write_all(&header))
                .map_err(failed)?;
            tensors.iter().try_for_each(|(name, tensor)| for_tensor(name, elements::write(tensor, out)))
        })
    })
}

#[on_demand(unoptimized)]
fn header(tensors: &Named, metadata: &BTreeMap<String, String>) -> Result<Vec<u8>> {
    check_distinct(tensors.iter().map(|(name, _)| name.as_str()))?;
    let mut header = Header { metadata: metadata.clone(), ..Header::default() };
    tensors.iter().try_for_each(|(name, tensor)| header.push(name, tensor.dtype(), tensor.size()))?;
    let mut text = header.to_json().into_bytes();
    text.resize(text.len().next_multiple_of(LENGTH_BYTES), b' ');
    check_header_size(text.len() as u64).map(|()| text)
}
