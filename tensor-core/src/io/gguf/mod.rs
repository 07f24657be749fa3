//! llama.cpp's format. It is a header of typed metadata and of the tensors' descriptions, and then their bytes.

mod header;
mod reader;
mod value;

pub use value::GgufValue;

use super::{
    file::{self, attempt_on, failed},
    kind::{self, FileKind},
    watch::ChangeDetector,
};
use crate::{
    DType, DynTensor, Shape, Tensor,
    device::{Array, WeightFormat},
    error::{Result, ensure, error},
    layout::{Layout, checked_sizes},
    lock::lock,
    ops::nn::WeightLayout,
};
use header::{Entry, Header};
use memmap2::Mmap;
use std::{
    fmt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

/// An open GGUF file, of version 2 or 3. Opening reads and checks its header, which may take up to 64 MiB.
///
/// Its tensors are mapped into memory, so the system reads each page when it is first used, and shares it with other
/// processes. They outlive this value, and a write to one copies it first. The file may be renamed, replaced by a
/// rename, or deleted. It must not be changed in place, as `cp` does: a later load is then an error, but tensors that
/// were loaded already show the new bytes, and reading past a new end kills the process with `SIGBUS`.
///
/// ```
/// use tenshape::{io::Gguf, prelude::*};
/// # std::env::set_current_dir("../tests/quantized/fixtures")?;
///
/// let file = Gguf::open("blocks.gguf")?;
/// assert_eq!(file.require::<&str>("general.architecture")?, "test");
/// assert_eq!(file.size("Q4_K")?, [12, 256]);
///
/// let weight = file.load_matrix("Q4_K", size![12, 256])?;
/// let _: Tensor<shape![5, 12]> = weight.linear(&randn![5, 256], None);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Gguf {
    path: PathBuf,
    header: Header,
    map: Arc<Mmap>,
    watch: Mutex<ChangeDetector>,
}

impl Gguf {
    /// Opens a file. It is an error if the file is cut short, or if any tensor is in a format that [`WeightFormat`] lacks.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        attempt_on("open", path, || kind::expecting(path, "a GGUF file", &[FileKind::GGUF], || Self::index(path)))
    }

    fn index(path: &Path) -> Result<Self> {
        ensure!(cfg!(target_endian = "little"), Unsupported, "only a little-endian processor can map a GGUF file");
        let (file, length) = file::open(path)?;
        let watch = Mutex::new(ChangeDetector::new(&file)?);
        let header = Header::read(&file, length)?;
        // SAFETY: only tensors are read through the map, and any bits are valid in those. The type's docs ask that the
        // file not be changed in place.
        let map = Arc::new(unsafe { Mmap::map(&file) }.map_err(failed)?);
        ensure!(map.len() as u64 == length, Io, "the file changed while it was being opened");
        Ok(Self { path: path.to_owned(), header, map, watch })
    }

    /// The keys of the metadata, sorted.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = &str> {
        self.header.metadata.keys().map(String::as_str)
    }

    /// The value of a key, if the file has it. It is an error if that is not a `T`.
    ///
    /// ```
    /// # let file = tenshape::io::Gguf::open("../tests/quantized/fixtures/blocks.gguf")?;
    /// assert_eq!(file.get::<usize>("test.block_count")?, Some(30));
    /// assert_eq!(file.get::<Vec<&str>>("tokenizer.ggml.tokens")?, Some(vec!["a", "", "é"]));
    /// assert_eq!(file.get::<f32>("test.rope.freq_base")?, None);
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    pub fn get<'a, T: GgufValue<'a>>(&'a self, key: &str) -> Result<Option<T>> {
        let value = self.header.value(key).map(|mut value| T::decode(&mut value)).transpose();
        attempt_on("get", &self.path, || value.map_err(|error| error.about(format_args!("key {key:?}"))))
    }

    /// As [`get`](Self::get), where a missing key is an error.
    pub fn require<'a, T: GgufValue<'a>>(&'a self, key: &str) -> Result<T> {
        let value = self.get(key);
        let missing = || error!(Value, "it has no key {key:?}").about(self.path.display());
        value.and_then(|value| value.ok_or_else(missing)).map_err(|error| error.in_op("require", []))
    }

    /// The names of the tensors, sorted.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.header.tensors.keys().map(String::as_str)
    }

    /// A tensor's shape. It is in PyTorch's order, which is the reverse of llama.cpp's.
    pub fn size(&self, name: &str) -> Result<&[usize]> {
        self.with_entry("size", name, |entry| Ok(&entry.sizes[..]))
    }

    /// How a tensor is stored.
    pub fn format(&self, name: &str) -> Result<WeightFormat> {
        self.with_entry("format", name, |entry| Ok(entry.format))
    }

    /// A tensor's values as `f32`, whatever its format. Another shape is an error.
    ///
    /// ```
    /// # use tenshape::{io::Gguf, prelude::*};
    /// # let file = Gguf::open("../tests/quantized/fixtures/blocks.gguf")?;
    /// let norm: Tensor<shape![3]> = file.load("norm")?;
    /// assert_eq!(norm, tensor![0.5, 1.0, 2.0]);
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    pub fn load<S: Shape>(&self, name: &str) -> Result<Tensor<S>> {
        self.with_entry("load", name, |entry| {
            Tensor::<S>::check_describes("load", &entry.sizes, DType::F32)?;
            self.values(entry).map(Tensor::trusted)
        })
    }

    /// A tensor's values as `f32`, whatever its shape and format.
    pub fn load_dyn(&self, name: &str) -> Result<DynTensor> {
        self.with_entry("load_dyn", name, |entry| self.values(entry))
    }

    /// The tensor that stores a matrix of this shape.
    pub(crate) fn map_matrix(&self, name: &str, shape: [usize; 2]) -> Result<DynTensor> {
        self.with_entry("load_matrix", name, |entry| {
            ensure!(*entry.sizes == shape, Shape, "expected shape {shape:?}, found {:?}", &entry.sizes[..]);
            self.stored(entry)
        })
    }

    /// Runs the op `op` on a tensor's entry, and adds the file and the tensor to any error.
    fn with_entry<'a, T>(
        &'a self,
        op: &'static str,
        name: &str,
        body: impl FnOnce(&'a Entry) -> Result<T>,
    ) -> Result<T> {
        attempt_on(op, &self.path, || {
            let entry =
                self.header.tensors.get(name).ok_or_else(|| error!(Value, "it has no tensor named {name:?}"))?;
            body(entry).map_err(|error| error.about(format_args!("tensor {name:?}")))
        })
    }

    fn values(&self, entry: &Entry) -> Result<DynTensor> {
        let layout = WeightLayout { format: entry.format, width: entry.as_matrix()[1] };
        layout.dequantize(&self.stored(entry)?)?.array.reshape(entry.sizes).map(DynTensor::untracked)
    }

    /// Maps a tensor, taken as a matrix.
    fn stored(&self, entry: &Entry) -> Result<DynTensor> {
        lock(&self.watch).check(entry.bytes.end)?;
        let ([rows, width], dtype) = (entry.as_matrix(), entry.format.dtype());
        let layout = Layout::contiguous(checked_sizes(&entry.format.stored_sizes(rows, width))?);
        if entry.bytes.is_empty() {
            return DynTensor::zeros(layout.sizes(), dtype, crate::Device::Cpu);
        }
        let bytes = &self.map[entry.bytes.start as usize..entry.bytes.end as usize];
        // SAFETY: the header's checks make these bytes aligned and as long as the layout. They last as the map does.
        Ok(DynTensor::untracked(unsafe { Array::mapped(bytes, layout, dtype, self.map.clone()) }))
    }
}

impl fmt::Debug for Gguf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gguf").field("path", &self.path).field("names", &self.header.tensors.keys()).finish()
    }
}
