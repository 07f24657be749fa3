//! Elements as files store them. They stream in and out, so a tensor is never held twice.

use super::file::{ReadUninit, failed, zeroed};
use crate::{
    DType, DynTensor, Element, Shape, Tensor,
    device::{Array, Device},
    error::{Result, ensure, error},
    layout::{Layout, Sizes},
};
use std::{io::Write, slice};
use tenshape_macros::on_demand;

/// Each piece is read and converted while it is still in the processor's cache.
const READ_BYTES: usize = 256 << 10;
/// The most that is gathered at once from a strided tensor.
const WRITE_BYTES: usize = 8 << 20;

/// The type of a file's elements: one of ours, or an integer type that we lack.
#[derive(Clone, Copy)]
pub(super) enum StoredType {
    As(DType),
    I8,
    I16,
    U16,
    U32,
    U64,
}

#[on_demand(unoptimized)]
impl StoredType {
    pub(super) fn itemsize(self) -> usize {
        match self {
            Self::As(dtype) => dtype.itemsize(),
            Self::I8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::U32 => 4,
            Self::U64 => 8,
        }
    }

    /// The bytes that a change of byte order reverses.
    fn word_size(self) -> usize {
        if let Self::As(dtype) = self { dtype.to_real().itemsize() } else { self.itemsize() }
    }

    /// The dtype that it loads as. A type that we lack widens further if `wanted` asks for that.
    fn dtype(self, wanted: Option<DType>) -> DType {
        match self {
            Self::As(dtype) => dtype,
            Self::I8 | Self::I16 | Self::U16 if wanted != Some(DType::I64) => DType::I32,
            _ => DType::I64,
        }
    }
}

/// What the caller's type asks of a tensor, so that a wrong file is refused before its elements are read.
#[derive(Clone, Copy)]
pub(super) struct Expected {
    dtype: Option<DType>,
    check: fn(&[usize], DType) -> Result<()>,
}

impl Expected {
    pub(super) const ANY: Self = Self { dtype: None, check: |_, _| Ok(()) };

    pub(super) fn of<S: Shape, T: Element>() -> Self {
        Self { dtype: Some(T::DTYPE), check: |sizes, dtype| Tensor::<S, T>::check_describes("load", sizes, dtype) }
    }
}

/// What a header says about the elements of one tensor.
pub(super) struct Contents {
    pub(super) stored: StoredType,
    pub(super) big_endian: bool,
    pub(super) sizes: Sizes,
    pub(super) column_major: bool,
}

#[on_demand(unoptimized)]
impl Contents {
    pub(super) fn check(&self, wanted: Expected) -> Result<()> {
        (wanted.check)(&self.sizes, self.stored.dtype(wanted.dtype))
    }

    /// Reads the elements from a source that has `available` bytes left.
    pub(super) fn read(&self, source: &mut dyn ReadUninit, available: u64, wanted: Expected) -> Result<DynTensor> {
        let (dtype, layout) = (self.stored.dtype(wanted.dtype), self.layout());
        self.check(wanted)?;
        let needed = layout.numel() as u128 * self.stored.itemsize() as u128;
        ensure!(
            needed <= available.into(),
            Format,
            "it is truncated: the shape {:?} needs {needed} bytes of data, but there are {available}",
            self.sizes.as_slice()
        );
        // SAFETY: the loop below writes every element, or the array is dropped unread.
        let array = unsafe { Array::uninit(layout, dtype, Device::Cpu)? };
        // SAFETY: this is the new array's buffer, which nothing else can see.
        let buffer = unsafe { slice::from_raw_parts_mut(array.start().cast(), array.numel() * dtype.itemsize()) };
        let mut narrow = Vec::new();
        for piece in buffer.chunks_mut(READ_BYTES) {
            if let StoredType::As(_) = self.stored {
                self.normalize(source.fill(piece).map_err(failed)?);
            } else {
                narrow.resize(piece.len() / dtype.itemsize() * self.stored.itemsize(), 0);
                source.read_exact(&mut narrow).map_err(failed)?;
                self.normalize(&mut narrow);
                widen(self.stored, &narrow, dtype, zeroed(piece))?;
            }
        }
        Ok(DynTensor::untracked(array))
    }

    fn layout(&self) -> Layout {
        if !self.column_major {
            return Layout::contiguous(self.sizes);
        }
        let reversed: Sizes = (0..self.sizes.len()).rev().collect();
        Layout::contiguous(self.sizes.iter().rev().copied().collect()).permute(&reversed)
    }

    /// Turns stored elements into valid ones in this machine's byte order.
    fn normalize(&self, piece: &mut [u8]) {
        if self.big_endian != cfg!(target_endian = "big") {
            swap_bytes(piece, self.stored.word_size());
        }
        if let StoredType::As(DType::Bool) = self.stored {
            // NumPy takes any other byte for true, but in Rust it would be undefined behaviour.
            piece.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
    }
}

#[on_demand(unoptimized)]
fn swap_bytes(bytes: &mut [u8], itemsize: usize) {
    fn each<const N: usize>(bytes: &mut [u8]) {
        bytes.as_chunks_mut::<N>().0.iter_mut().for_each(|element| element.reverse());
    }
    match itemsize {
        2 => each::<2>(bytes),
        4 => each::<4>(bytes),
        8 => each::<8>(bytes),
        _ => {}
    }
}

/// Converts integers of a type that we lack to `dtype`, which is `i32` or `i64`.
#[on_demand(unoptimized)]
fn widen(stored: StoredType, from: &[u8], dtype: DType, to: &mut [u8]) -> Result<()> {
    fn each<const N: usize>(from: &[u8], dtype: DType, to: &mut [u8], value: impl Fn([u8; N]) -> i64) {
        let values = from.as_chunks().0.iter().map(|&bytes| value(bytes));
        if dtype == DType::I32 {
            to.as_chunks_mut().0.iter_mut().zip(values).for_each(|(slot, value)| *slot = (value as i32).to_ne_bytes());
        } else {
            to.as_chunks_mut().0.iter_mut().zip(values).for_each(|(slot, value)| *slot = value.to_ne_bytes());
        }
    }
    match stored {
        StoredType::I8 => each(from, dtype, to, |bytes| i8::from_ne_bytes(bytes).into()),
        StoredType::I16 => each(from, dtype, to, |bytes| i16::from_ne_bytes(bytes).into()),
        StoredType::U16 => each(from, dtype, to, |bytes| u16::from_ne_bytes(bytes).into()),
        StoredType::U32 => each(from, dtype, to, |bytes| u32::from_ne_bytes(bytes).into()),
        StoredType::U64 => {
            let mut values = from.as_chunks().0.iter().map(|&bytes| u64::from_ne_bytes(bytes));
            if let Some(value) = values.find(|&value| i64::try_from(value).is_err()) {
                return Err(error!(DType, "the u64 value {value} does not fit in i64, the widest integer dtype"));
            }
            to.copy_from_slice(from);
        }
        StoredType::As(_) => unreachable!("it needs no widening"),
    }
    Ok(())
}

/// Writes the elements in row-major order, little-endian.
#[on_demand(unoptimized)]
pub(super) fn write(tensor: &DynTensor, out: &mut dyn Write) -> Result<()> {
    tensor.array.check_unbatched()?;
    write_array(&tensor.detach().to(Device::Cpu)?.array, out)
}

#[on_demand(unoptimized)]
fn write_array(array: &Array, out: &mut dyn Write) -> Result<()> {
    let itemsize = array.dtype().itemsize();
    if array.numel() > WRITE_BYTES / itemsize {
        let axis = array.sizes().iter().position(|&size| size > 1).expect("it has many elements");
        let size = array.sizes()[axis];
        let step = (WRITE_BYTES / itemsize / (array.numel() / size)).max(1);
        let piece = |start: usize| array.view(|layout| layout.narrow(axis, start, step.min(size - start), 1));
        return (0..size).step_by(step).try_for_each(|start| write_array(&piece(start), out));
    }
    let array = array.contiguous()?;
    // SAFETY: the elements are initialised, lie in a row, have no padding, and are not written while borrowed.
    let bytes = unsafe { slice::from_raw_parts(array.start(), array.numel() * itemsize) };
    if cfg!(target_endian = "big") {
        let mut swapped = bytes.to_vec();
        swap_bytes(&mut swapped, StoredType::As(array.dtype()).word_size());
        return out.write_all(&swapped).map_err(failed);
    }
    out.write_all(bytes).map_err(failed)
}
