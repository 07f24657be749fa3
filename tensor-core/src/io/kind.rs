//! Tells what a file is from its contents, so that a reader which was given the wrong one can say so.

use super::file;
use crate::error::{ErrorKind, Result, error};
use std::{
    io::{Read, Seek, SeekFrom},
    path::Path,
};
use tenshape_macros::on_demand;

/// How much is read from each end of a file.
const SAMPLE_BYTES: u64 = 4096;
pub(super) const NPY_MAGIC: &[u8] = b"\x93NUMPY";
/// The number that opens a file from `torch.save` before PyTorch 1.6, as pickle writes it.
const TORCH_MAGIC: &[u8] = b"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

const FROM_TORCH: &str = "`Archive::open_pytorch` and `load_pytorch` read those, with the feature `pytorch`";
const DOWNLOAD_AGAIN: &str = "a download may have failed, so fetch it again";
const UNPACK: &str = "unpack it first";
const CONVERT: &str = "convert it first";

/// The formats that have a magic number, and its offset.
const SIGNATURES: &[(usize, &[u8], FileKind)] = &[
    (0, NPY_MAGIC, FileKind::NPY),
    (0, b"GGUF", FileKind::GGUF),
    (0, b"\x89HDF\r\n\x1a\n", FileKind::new("an HDF5 file", CONVERT)),
    (0, b"MATLAB ", FileKind::new("a MATLAB file", CONVERT)),
    (4, b"TFL3", FileKind::new("a TensorFlow Lite model", CONVERT)),
    (0, b"PAR1", FileKind::new("a Parquet file", CONVERT)),
    (0, b"ARROW1", FileKind::new("an Arrow file", CONVERT)),
    (0, b"\x1f\x8b\x08", FileKind::GZIP),
    (4, b"1AY&SY", FileKind::new("a bzip2 file", UNPACK)),
    (0, b"\xfd7zXZ\0", FileKind::new("an xz file", UNPACK)),
    (0, b"\x28\xb5\x2f\xfd", FileKind::new("a zstd file", UNPACK)),
    (0, b"7z\xbc\xaf\x27\x1c", FileKind::new("a 7z archive", UNPACK)),
    (257, b"ustar", FileKind::new("a tar archive", UNPACK)),
    (0, b"\x89PNG\r\n\x1a\n", FileKind::PNG),
    (0, b"\xff\xd8\xff", FileKind::JPEG),
    (0, b"GIF8", FileKind::new("a GIF image", "")),
    (8, b"WEBP", FileKind::new("a WebP image", "")),
    (0, b"II*\0", FileKind::TIFF),
    (0, b"MM\0*", FileKind::TIFF),
    (4, b"ftyphei", FileKind::new("a HEIC image", "")),
    (4, b"ftypavi", FileKind::new("an AVIF image", "")),
    (0, b"%PDF-", FileKind::new("a PDF document", "")),
    (0, b"version https://git-lfs", FileKind::new("a Git LFS pointer", "fetch the file itself with `git lfs pull`")),
    (0, b"/annex/objects/", FileKind::new("a git-annex pointer", "fetch the file itself with `git annex get`")),
];

/// A kind of file, and what to do with one. The model programs share it, and it is not part of the API.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FileKind {
    name: &'static str,
    advice: &'static str,
}

#[allow(missing_docs)]
#[on_demand(unoptimized)]
impl FileKind {
    pub const EMPTY: Self = Self::new("empty", "");
    pub const GZIP: Self = Self::new("a gzip file", UNPACK);
    pub const IDX: Self = Self::new("an IDX file", "");
    pub const JPEG: Self = Self::new("a JPEG image", "");
    pub const JSON: Self = Self::new("a JSON file", "");
    pub const PNG: Self = Self::new("a PNG image", "");
    pub(super) const GGUF: Self = Self::new("a GGUF file", "`Gguf::open` reads those, with the feature `gguf`");
    pub(super) const NPY: Self = Self::new("an npy file", "`load_npy` reads those");
    pub(super) const NPZ: Self = Self::new("an npz file (a zip archive)", "`Archive::open_npz` reads those");
    pub(super) const SAFETENSORS: Self = Self::new("a safetensors file", "`Archive::open_safetensors` reads those");
    pub(super) const ZIP: Self = Self::new("a zip archive", UNPACK);
    pub(super) const PYTORCH: Self = Self::new("a PyTorch file (a zip archive with a pickle)", FROM_TORCH);
    pub(super) const LEGACY_PYTORCH: Self = Self::new("a legacy PyTorch pickle", FROM_TORCH);
    pub(super) const PICKLE: Self = Self::new("a Python pickle", "load it in Python, and save its arrays");
    pub(super) const SHARD_INDEX: Self =
        Self::new("an index of shards", "`Archive::open_safetensors` reads one whose name ends in `index.json`");
    const TIFF: Self = Self::new("a TIFF image", "");

    const fn new(name: &'static str, advice: &'static str) -> Self {
        Self { name, advice }
    }

    /// The kind of the file at `path`, if it can be read and is of a known kind.
    pub fn of_file(path: &Path) -> Option<Self> {
        let (mut file, length) = file::open(path).ok()?;
        let [head, tail] = [0, length.saturating_sub(SAMPLE_BYTES)].map(|start| {
            let mut sample = Vec::new();
            file.seek(SeekFrom::Start(start)).and_then(|_| (&file).take(SAMPLE_BYTES).read_to_end(&mut sample)).ok()?;
            Some(sample)
        });
        Self::of_ends(&head?, &tail?)
    }

    /// The kind of a file that starts with `head`.
    pub fn of_bytes(head: &[u8]) -> Option<Self> {
        Self::of_ends(head, &[])
    }

    /// The cause to report when `expected`, such as "an npy file", was wanted.
    pub fn instead_of(self, expected: &str) -> String {
        let separator = if self.advice.is_empty() { "" } else { "; " };
        format!("it is {}, not {expected}{separator}{}", self.name, self.advice)
    }

    fn of_ends(head: &[u8], tail: &[u8]) -> Option<Self> {
        // First, since the length that opens such a file could spell any short signature.
        if let [_, _, _, _, 0, 0, 0, 0, b'{', ..] = head {
            return Some(Self::SAFETENSORS);
        }
        let has = |offset: usize, bytes| head.get(offset..).is_some_and(|rest| rest.starts_with(bytes));
        if let Some(&(.., kind)) = SIGNATURES.iter().find(|&&(offset, bytes, _)| has(offset, bytes)) {
            return Some(kind);
        }
        Some(match head {
            [] => Self::EMPTY,
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::of_zip(head, tail),
            [0x80, 2..=5, ..] if contains(head, TORCH_MAGIC) => Self::LEGACY_PYTORCH,
            [0x80, 2..=5, 1..=255, ..] => Self::PICKLE,
            [0, 0, 8 | 9 | 11..=14, 1..=4, ..] => Self::IDX,
            [b'B', b'M', _, _, _, _, 0, 0, 0, 0, ..] => Self::new("a BMP image", ""),
            // Protocol Buffers' tags for the version, and then for the producer or the graph.
            [0x08, 3..=20, 0x12 | 0x3a, ..] => Self::new("an ONNX model", CONVERT),
            _ => return Self::of_text(head),
        })
    }

    /// Members' names stand before their data, and again at the archive's end.
    fn of_zip(head: &[u8], tail: &[u8]) -> Self {
        let mentions = |bytes| contains(head, bytes) || contains(tail, bytes);
        if mentions(b".npy") || mentions(NPY_MAGIC) {
            Self::NPZ
        } else if mentions(b"data.pkl") {
            Self::PYTORCH
        } else {
            Self::ZIP
        }
    }

    fn of_text(head: &[u8]) -> Option<Self> {
        /// The keys that servers open an error with.
        const ERROR_KEYS: [&str; 7] = ["error", "errors", "message", "detail", "code", "status", "statuscode"];
        let text = String::from_utf8_lossy(head).to_ascii_lowercase();
        let text = text.trim_start_matches('\u{feff}').trim_start();
        let is_binary = text.contains(|letter: char| letter.is_control() && !letter.is_whitespace());
        // One or two printable bytes are as likely to be the start of a binary file.
        if is_binary || !text.starts_with(|letter: char| letter.is_ascii()) || (head.len() <= 2 && text != "{}") {
            return None;
        }
        Some(match text.as_bytes()[0] {
            b'<' if text.contains("<svg") && !text.contains("<html") => Self::new("an SVG image", ""),
            b'<' if text.starts_with("<?xml") && !text.contains("<html") => Self::new("an XML page", DOWNLOAD_AGAIN),
            b'<' => Self::new("an HTML page", DOWNLOAD_AGAIN),
            b'{' if text.contains("\"weight_map\"") => Self::SHARD_INDEX,
            b'{' if text.split('"').nth(1).is_some_and(|key| ERROR_KEYS.contains(&key)) => {
                Self::new("a server's error message in JSON", DOWNLOAD_AGAIN)
            }
            b'{' | b'[' => Self::JSON,
            _ => Self::new("plain text", ""),
        })
    }
}

#[on_demand(unoptimized)]
fn contains(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

/// Runs `read`, which wants `expected`. If that finds the format wrong, and the file is of a known kind that is not
/// among `accepted`, the error names that kind. So a wrong guess can never refuse a good file.
pub(super) fn expecting<T>(
    path: &Path,
    expected: &str,
    accepted: &[FileKind],
    read: impl FnOnce() -> Result<T>,
) -> Result<T> {
    read().map_err(|error| match (error.kind() == ErrorKind::Format).then(|| FileKind::of_file(path)).flatten() {
        Some(kind) if !accepted.contains(&kind) => error!(Format, "{}", kind.instead_of(expected)),
        _ => error,
    })
}
