//! The files of `torch.save`. The crate `pytorch-reader` parses the pickle in one as data, and calls nothing that it names.

use super::{
    Archive,
    archive::{Source, default_expansion_limit},
    elements::{Contents, Expected, StoredType},
    file::failed,
    kind::FileKind,
    shards,
};
use crate::{
    DType, DynTensor,
    error::{Error, Result, bail, ensure, error},
    layout::checked_sizes,
};
use pytorch_reader::{PickleError, PickleValue, PytorchError, PytorchReader};
use std::{fs::File, io::Read, path::Path};

/// An attribute that PyTorch gives each state dict, with the versions of its modules.
const METADATA_KEY: &str = "_metadata";

impl Archive {
    /// Opens a state dict that `torch.save` wrote, such as `model.pt` or `pytorch_model.bin`, or the shards that a
    /// `pytorch_model.bin.index.json` lists. No code in the file is ever run.
    ///
    /// The file must hold a dict of tensors and nothing else. For a dict within a larger checkpoint, use
    /// [`open_pytorch_entry`](Self::open_pytorch_entry). A tensor may take up to 10 GiB. Since a view can claim more
    /// elements than it stores, one load may take from each file at most 100 times its size, or 256 MiB if that is
    /// more.
    ///
    /// ```
    /// # use tenshape::{io::Archive, prelude::*};
    /// # std::env::set_current_dir("../tests/files/fixtures")?;
    /// let weight: Tensor<shape![2, 3]> = Archive::open_pytorch("linear.pt")?.load("weight")?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias("torch.load", "pt", "pth", "bin"))]
    pub fn open_pytorch(path: impl AsRef<Path>) -> Result<Self> {
        shards::open("open_pytorch", path.as_ref(), &|op, path| open(op, path, None))
    }

    /// Opens the state dict `torch.load(path)[key]`. The file's other entries are ignored, and not run either.
    ///
    /// ```
    /// # use tenshape::io::Archive;
    /// # std::env::set_current_dir("../tests/files/fixtures")?;
    /// // It is {"model": .., "optimizer": .., "epoch": 3}.
    /// assert!(Archive::open_pytorch_entry("training.pt", "model")?.names().eq(["bias", "weight"]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn open_pytorch_entry(path: impl AsRef<Path>, key: &str) -> Result<Self> {
        open("open_pytorch_entry", path.as_ref(), Some(key))
    }
}

fn open(op: &'static str, path: &Path, key: Option<&str>) -> Result<Archive> {
    let expected = ("a PyTorch file", &[FileKind::PYTORCH, FileKind::LEGACY_PYTORCH, FileKind::PICKLE][..]);
    Archive::open(op, path, expected, |file, length| StateDict::index(path, key, file, length))
}

struct StateDict {
    tensors: Vec<pytorch_reader::Tensor>,
    length: u64,
}

impl StateDict {
    fn index(path: &Path, key: Option<&str>, file: File, length: u64) -> Result<Self> {
        let reader = match key {
            Some(key) => PytorchReader::with_top_level_key(path, key),
            None => PytorchReader::new(path),
        };
        let reader = reader.map_err(refused)?;
        check_no_negated_view(file, length.saturating_sub(reader.metadata().total_data_size.unwrap_or(0) as u64))?;
        let mut tensors = reader.into_tensors();
        // The reader drops whatever is not a tensor, so the entries are listed apart.
        let PickleValue::Dict(entries) = PytorchReader::read_pickle_data(path, key).map_err(refused)? else {
            bail!(Format, "it does not hold a dict");
        };
        let mut entries = Vec::from_iter(entries);
        entries.sort_unstable_by(|(left, _), (right, _)| left.cmp(right));
        let (mut listed, mut others) = (Vec::new(), Vec::new());
        for (name, value) in entries {
            match tensors.remove(&name).filter(|_| matches!(value, PickleValue::Unsupported(_))) {
                Some(tensor) => listed.push(tensor),
                None if name == METADATA_KEY && matches!(value, PickleValue::Dict(_)) => {}
                None => others.push((name, value)),
            }
        }
        ensure!(others.is_empty(), Format, "it holds more than tensors: {}", describe(&others));
        let state_dict = Self { tensors: listed, length };
        (0..state_dict.tensors.len()).try_for_each(|position| state_dict.check_limits(&[position]))?;
        Ok(state_dict)
    }
}

/// PyTorch saves a view such as `z.conj().imag` with the other sign and the note `"neg": True`, which the reader ignores.
/// The pickle comes before the elements, so it lies within the file's first `bytes`.
fn check_no_negated_view(file: File, bytes: u64) -> Result<()> {
    const TRUE: u8 = 0x88;
    let mut head = Vec::new();
    file.take(bytes.min(pytorch_reader::MAX_PICKLE_SIZE)).read_to_end(&mut head).map_err(failed)?;
    // The key's length comes before it, and one of pickle's three ways to memoise it comes after.
    let is_note = |text: &[u8]| match text {
        [0 | 3, b'n', b'e', b'g', rest @ ..] => {
            matches!(rest, [b'q', _, TRUE, ..] | [b'r', _, _, _, _, TRUE] | [0x94, TRUE, ..])
        }
        _ => false,
    };
    ensure!(!head.windows(10).any(is_note), Format, "it holds a negated view; call `resolve_neg()` before saving");
    Ok(())
}

/// The entries that are not tensors, and what to do about them.
fn describe(entries: &[(String, PickleValue)]) -> String {
    const MAX_LISTED: usize = 8;
    let described = entries.iter().take(MAX_LISTED).map(|(name, value)| {
        let kind = match value {
            PickleValue::None => "NoneType",
            PickleValue::Bool(_) => "bool",
            PickleValue::Int(_) => "int",
            PickleValue::Float(_) => "float",
            PickleValue::String(_) => "str",
            PickleValue::Bytes(_) => "bytes",
            PickleValue::List(_) => "list",
            PickleValue::Dict(_) => "dict",
            PickleValue::Unsupported(kind) => kind,
        };
        format!("{name:?} ({kind})")
    });
    let has_dict = entries.iter().any(|(_, value)| matches!(value, PickleValue::Dict(_)));
    let advice = if has_dict { "open one dict with `Archive::open_pytorch_entry`, or " } else { "" };
    let more = if entries.len() > MAX_LISTED { " and more" } else { "" };
    format!("{}{more}; {advice}save the model's `state_dict()` alone", Vec::from_iter(described).join(", "))
}

fn refused(error: PytorchError) -> Error {
    match error {
        PytorchError::Io(error) | PytorchError::Pickle(PickleError::Io(error)) => failed(error),
        PytorchError::Pickle(PickleError::UnsupportedType(kind)) if kind.contains("Complex") => {
            error!(Format, "it holds a {kind}, which cannot be read; save `torch.view_as_real(z)`, or use safetensors")
        }
        PytorchError::Pickle(PickleError::UnsupportedType(kind)) => {
            error!(Format, "it holds more than plain tensors, or a dtype that tensors lack: {kind}")
        }
        PytorchError::Zip(error) => error!(Format, "it is truncated or damaged: {error}"),
        PytorchError::KeyNotFound(cause) => error!(Value, "the entry {cause}"),
        PytorchError::InvalidFormat(cause) => error!(Format, "{cause}"),
        other => error!(Format, "it is damaged: {other}"),
    }
}

impl Source for StateDict {
    fn names(&self) -> Vec<String> {
        self.tensors.iter().map(|tensor| tensor.name.clone()).collect()
    }

    /// A zip archive's index is at its end.
    fn end(&self, _position: usize) -> u64 {
        self.length
    }

    fn check_limits(&self, positions: &[usize]) -> Result<()> {
        let bytes: u64 = positions.iter().map(|&position| self.tensors[position].byte_len() as u64).sum();
        let (length, limit) = (self.length, default_expansion_limit(self.length));
        ensure!(bytes <= limit, Format, "it holds {length} bytes, but claims {bytes}, above the limit of {limit}");
        Ok(())
    }

    fn read(&mut self, position: usize, wanted: Expected) -> Result<DynTensor> {
        use pytorch_reader::DType as Theirs;
        let tensor = &self.tensors[position];
        let stored = match tensor.dtype() {
            Theirs::F64 => StoredType::As(DType::F64),
            Theirs::F32 => StoredType::As(DType::F32),
            Theirs::F16 => StoredType::As(DType::F16),
            Theirs::BF16 => StoredType::As(DType::BF16),
            Theirs::I64 => StoredType::As(DType::I64),
            Theirs::I32 => StoredType::As(DType::I32),
            Theirs::U8 => StoredType::As(DType::U8),
            Theirs::Bool => StoredType::As(DType::Bool),
            Theirs::I8 => StoredType::I8,
            Theirs::I16 => StoredType::I16,
            Theirs::U16 => StoredType::U16,
            Theirs::U32 => StoredType::U32,
            Theirs::U64 => StoredType::U64,
        };
        let (sizes, big_endian) = (checked_sizes(tensor.shape())?, cfg!(target_endian = "big"));
        let contents = Contents { stored, big_endian, sizes, column_major: false };
        contents.check(wanted)?;
        let bytes = tensor.read().map_err(|error| match error.kind() {
            std::io::ErrorKind::UnexpectedEof => error!(Format, "it claims more than the file holds: {error}"),
            _ => failed(error),
        })?;
        let length = bytes.len() as u64;
        contents.read(&mut bytes.as_slice().take(length), length, wanted)
    }
}
