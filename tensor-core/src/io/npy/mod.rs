//! NumPy's format for one array: a magic number, a version, the length of a header, the header, and the elements.

mod descr;
mod header;

use super::{
    elements::{self, Contents, Expected},
    file::{self, ReadUninit, attempt_on, failed},
    kind::{self, FileKind, NPY_MAGIC as MAGIC},
};
use crate::{
    DType, DynTensor, Element, Shape, Tensor,
    error::{Result, bail, ensure},
    layout::checked_sizes,
};
use header::Header;
use std::{
    io::{Read, Write},
    path::Path,
};
use tenshape_macros::on_demand;

/// NumPy's own limit.
const MAX_HEADER_BYTES: usize = 10_000;
const VERSION_WRITTEN: [u8; 2] = [1, 0];
/// The elements start at a multiple of this many bytes.
const ALIGNMENT: usize = 64;

impl DynTensor {
    /// Reads a file that `numpy.save` wrote, in any version, order and byte order.
    ///
    /// Integer types that tensors lack are widened: `int8`, `int16` and `uint16` to `i32`, and `uint32` to `i64`.
    /// So is `uint64`, if every value fits. The header may take up to 10,000 bytes, as in NumPy.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let error = DynTensor::load_npy("no/such.npy").unwrap_err();
    /// assert!(error.to_string().starts_with("load_npy: no/such.npy: "));
    /// ```
    pub fn load_npy(path: impl AsRef<Path>) -> Result<Self> {
        load(path.as_ref(), Expected::ANY)
    }

    /// Writes a file that `numpy.load` reads. NumPy has no `bf16`, so that dtype is an error.
    ///
    /// An old file is replaced only once the new one is complete. Unlike `numpy.save`, this adds no suffix.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("x.npy");
    /// let x = DynTensor::from_vec(vec![1_i64, 2, 3], &[3])?;
    /// x.save_npy(&path)?;
    /// assert_eq!(DynTensor::load_npy(&path)?, x);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn save_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        save(self, path.as_ref())
    }
}

impl<S: Shape, T: Element> Tensor<S, T> {
    /// As [`DynTensor::load_npy`]. A file of another shape or dtype is an error, found before its elements are read.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("x.npy");
    /// ones![2, 3].save_npy(&path)?;
    /// assert_eq!(Tensor::<shape![usize, 3]>::load_npy(&path)?.size(), [2, 3]);
    /// assert!(Tensor::<shape![3, 2]>::load_npy(&path).is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn load_npy(path: impl AsRef<Path>) -> Result<Self> {
        load(path.as_ref(), Expected::of::<S, T>()).map(Self::trusted)
    }

    /// As [`DynTensor::save_npy`].
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// tensor![[1, 2], [3, 4]].t().save_npy(folder.path().join("x.npy"))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn save_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        save(self.as_dyn(), path.as_ref())
    }
}

#[on_demand]
fn load(path: &Path, wanted: Expected) -> Result<DynTensor> {
    attempt_on("load_npy", path, || {
        let (mut file, length) = file::open(path)?;
        let expected = "an npy file (its magic number is wrong)";
        kind::expecting(path, expected, &[FileKind::NPY], || read(&mut file, length, wanted))
    })
}

#[on_demand]
fn save(tensor: &DynTensor, path: &Path) -> Result<()> {
    attempt_on("save_npy", path, || file::replace(path, |out| write(tensor, out)))
}

/// Reads an array from a source of `length` bytes.
#[on_demand]
pub(super) fn read(source: &mut dyn ReadUninit, length: u64, wanted: Expected) -> Result<DynTensor> {
    let (bytes, text_start) = read_header(source)?;
    let text = String::from_utf8_lossy(&bytes[text_start..]);
    let Header { descr, fortran_order: column_major, shape } = Header::parse(&text)?;
    let sizes = checked_sizes(&shape)?;
    let (stored, big_endian) = descr::parse(descr)?;
    let available = length.saturating_sub(bytes.len() as u64);
    Contents { stored, big_endian, sizes, column_major }.read(source, available, wanted)
}

/// Everything before the elements, and where its text starts.
#[on_demand]
fn read_header(source: &mut dyn Read) -> Result<(Vec<u8>, usize)> {
    let mut bytes = Vec::new();
    let mut read_more = |bytes: &mut Vec<u8>, count: usize| {
        let got = (&mut *source).take(count as u64).read_to_end(bytes).map_err(failed)?;
        ensure!(!bytes.is_empty(), Format, "it is empty");
        let has_magic = bytes.iter().zip(MAGIC).all(|(byte, magic)| byte == magic);
        ensure!(has_magic, Format, "it is not an npy file: the magic number is wrong");
        ensure!(got == count, Format, "it is truncated inside the header");
        Ok(())
    };
    read_more(&mut bytes, MAGIC.len() + 2)?;
    let width = match [bytes[MAGIC.len()], bytes[MAGIC.len() + 1]] {
        [1, 0] => 2,
        [2 | 3, 0] => 4,
        [major, minor] => bail!(Format, "npy version {major}.{minor} is not supported, only 1.0, 2.0 and 3.0"),
    };
    read_more(&mut bytes, width)?;
    let text_start = bytes.len();
    let length = bytes.iter().rev().take(width).fold(0, |length, &byte| length << 8 | usize::from(byte));
    ensure!(
        length <= MAX_HEADER_BYTES,
        Format,
        "the header claims {length} bytes, above the limit of {MAX_HEADER_BYTES}"
    );
    read_more(&mut bytes, length)?;
    Ok((bytes, text_start))
}

#[on_demand]
pub(super) fn write(tensor: &DynTensor, out: &mut dyn Write) -> Result<()> {
    let descr = match tensor.dtype() {
        DType::F16 => "<f2",
        DType::F32 => "<f4",
        DType::F64 => "<f8",
        DType::I32 => "<i4",
        DType::I64 => "<i8",
        DType::U8 => "|u1",
        DType::Bool => "|b1",
        DType::ComplexF32 => "<c8",
        DType::ComplexF64 => "<c16",
        DType::BF16 => bail!(DType, "NumPy has no bf16; convert with `to_dtype`, or save as safetensors"),
    };
    let text = Header { descr, fortran_order: false, shape: tensor.size().to_vec() }.text();
    // Spaces and a newline end the header, so that the elements are aligned.
    let text_start = MAGIC.len() + VERSION_WRITTEN.len() + size_of::<u16>();
    let width = (text_start + text.len() + 1).next_multiple_of(ALIGNMENT) - text_start - 1;
    let text = format!("{text:width$}\n");
    let length = u16::try_from(text.len()).expect("a tensor has few axes");
    out.write_all(&[MAGIC, &VERSION_WRITTEN, &length.to_le_bytes(), text.as_bytes()].concat()).map_err(failed)?;
    elements::write(tensor, out)
}
