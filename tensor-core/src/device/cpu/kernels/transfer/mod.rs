//! Copies elements between layouts and dtypes, one 2-D tile at a time.

#[cfg(feature = "fft")]
mod complex;
mod convert;
mod grid;
mod repack;
mod same_dtype;
mod transpose;

#[cfg(feature = "fft")]
pub(crate) use complex::transfer_complex;
pub(crate) use repack::repack;

use super::{Scratch, Shared, tiles::Tiles};
use crate::{
    device::{
        Array, Input,
        cpu::runtime::{cache, threads},
    },
    dtype::{DType, with_element},
    layout::{Layout, Strides},
};
use convert::{convert_tile, converter};
use same_dtype::copy_words;
use std::mem::MaybeUninit;

/// A 2-D strided view of memory. Its extent, the number of rows and columns, is passed beside it.
#[derive(Clone, Copy)]
pub(crate) struct Tile {
    pub(super) start: *mut u8,
    pub(super) dtype: DType,
    /// From row to row and from column to column, in elements.
    pub(super) strides: [isize; 2],
}

// SAFETY: it is only an address. Each use of it says why that use is sound.
unsafe impl Sync for Tile {}

impl Tile {
    /// A row-major tile with no gaps between its rows.
    #[inline]
    pub(super) fn contiguous(start: *mut u8, dtype: DType, columns: usize) -> Self {
        Self { start, dtype, strides: [columns as isize, 1] }
    }

    #[inline]
    pub(super) fn offset(self, elements: isize) -> Self {
        Self { start: self.start.wrapping_offset(elements * self.dtype.itemsize() as isize), ..self }
    }

    #[inline]
    pub(super) fn row(self, row: usize) -> Self {
        self.offset(row as isize * self.strides[0])
    }

    #[inline]
    pub(super) fn at(self, [row, column]: [usize; 2]) -> Self {
        self.offset(row as isize * self.strides[0] + column as isize * self.strides[1])
    }

    #[inline]
    pub(super) fn transposed(self) -> Self {
        Self { strides: [self.strides[1], self.strides[0]], ..self }
    }

    /// Whether so many rows and columns are one contiguous range.
    #[inline]
    pub(super) fn is_contiguous(&self, [rows, columns]: [usize; 2]) -> bool {
        (columns == 1 || self.strides[1] == 1) && (rows == 1 || self.strides[0] == columns as isize)
    }

    /// Prefetches so many rows and columns into L2, since in L1 the rows might evict each other. Rows must be
    /// contiguous.
    #[inline]
    pub(super) fn prefetch(self, [rows, columns]: [usize; 2]) {
        let bytes = columns * self.dtype.itemsize();
        for start in (0..rows).map(|row| self.row(row).start) {
            (0..bytes).step_by(cache::LINE).for_each(|offset| cache::prefetch::<false>(start.wrapping_add(offset)));
        }
    }

    /// Appends the addresses for [`cache::prefetch_burst`] that cover one `part` of the tile, cut into so many `parts`.
    /// Its rows or its columns must be contiguous.
    pub(super) fn list_bursts(self, [rows, columns]: [usize; 2], [part, parts]: [usize; 2], list: &mut Vec<*const u8>) {
        if self.strides[1] != 1 && self.strides[0] == 1 {
            return self.transposed().list_bursts([columns, rows], [part, parts], list);
        }
        let (first, end) = (rows * part / parts, rows * (part + 1) / parts);
        let [runs, length] =
            if self.is_contiguous([rows, columns]) { [1, (end - first) * columns] } else { [end - first, columns] };
        let bursts = (length * self.dtype.itemsize()).div_ceil(cache::BURST);
        let starts = (first..first + runs).map(|row| self.row(row).start.cast_const());
        if bursts == 1 {
            return list.extend(starts);
        }
        starts.for_each(|start| list.extend((0..bursts).map(|burst| start.wrapping_add(burst * cache::BURST))));
    }
}

/// Room for one element of any dtype, so that a scalar can be read as a broadcast array is.
#[derive(Default)]
struct ScalarSlot(u64);

impl ScalarSlot {
    /// The address and dtype of `input`. A scalar is first stored in this slot, as `dtype`.
    #[inline]
    fn locate(&mut self, input: Input<'_>, dtype: DType) -> (*mut u8, DType) {
        match input {
            Input::Array(array) => (array.start(), array.dtype()),
            Input::Scalar(scalar) => {
                let start = (&raw mut self.0).cast::<u8>();
                // SAFETY: a `u64` is as large and as aligned as any element.
                with_element!(dtype, T => unsafe { start.cast::<T>().write(scalar.to()) });
                (start, dtype)
            }
        }
    }
}

/// Fills `to` with a scalar, or with the first element of an array of `dtype`.
///
/// # Safety
/// `to` has room for `length` elements of `dtype`.
#[inline]
pub(crate) unsafe fn fill(input: Input<'_>, to: *mut u8, dtype: DType, length: usize) {
    // SAFETY: the caller's promise.
    with_element!(dtype, T => unsafe {
        let value: T = match input {
            Input::Array(array) => array.start().cast::<T>().read(),
            Input::Scalar(number) => number.to(),
        };
        Shared(to.cast::<T>()).write(0, length).fill(MaybeUninit::new(value));
    })
}

/// The strides that read `input` as if it were broadcast to `sizes`.
fn strides_of(input: Input<'_>, sizes: &[usize]) -> Strides {
    match input {
        Input::Array(array) => array.layout().strides_for(sizes),
        Input::Scalar(_) => sizes.iter().map(|_| 0).collect(),
    }
}

/// See [`Backend::copy`](crate::device::Backend::copy).
pub(crate) unsafe fn copy(source: Input<'_>, out: &Array, window: &Layout) {
    if window.numel() == 0 {
        return;
    }
    let mut slot = ScalarSlot::default();
    let (start, dtype) = slot.locate(source, out.dtype());
    let mut tiles = Tiles::new(window.sizes(), &[*window.strides(), strides_of(source, window.sizes())]);
    let to = Tile { start: out.start_of(window), dtype: out.dtype(), strides: tiles.strides(0) };
    let from = Tile { start, dtype, strides: tiles.strides(1) };
    if from.dtype != to.dtype && !(from.is_contiguous(tiles.extent) && to.is_contiguous(tiles.extent)) {
        tiles.limit_to(MAX_CONVERTED);
    }
    let bytes = (window.numel() + out.numel()) * to.dtype.itemsize();
    let streams = if tiles.is_transposed { bytes >= cache::EXCEEDS_L3 } else { cache::should_stream(bytes, false) };
    let (count, cost) = tiles.workload();
    let (from, to, copy) = (&from, &to, if streams { stream } else { transfer });
    threads::split(count, cost, &|range| {
        // SAFETY: the plan keeps each tile inside its layout, and tiles of the window do not overlap.
        tiles.visit(range, |offsets, extent| unsafe { copy(from.offset(offsets[1]), to.offset(offsets[0]), extent) });
        if streams {
            cache::finish_streaming();
        }
    });
}

/// Copies a run of `length` contiguous elements. The source and the target must be valid and must not overlap.
pub(crate) type RunCopy = unsafe fn(from: *mut u8, to: *mut u8, length: usize);

/// The [`RunCopy`] between two dtypes, for callers that copy many short runs and so choose it once.
/// If it `streams`, the contract of [`cache::stream`] holds too.
pub(crate) fn run_copy(from: DType, to: DType, streams: bool) -> RunCopy {
    // SAFETY: the contract of `RunCopy`.
    with_element!(to, T => unsafe {
        match (from == to, streams) {
            (false, _) => converter(from, to),
            (true, true) => |from, to, length| cache::stream(from, to, length * size_of::<T>()),
            (true, false) => |from, to, length| to.copy_from_nonoverlapping(from, length * size_of::<T>()),
        }
    })
}

/// The most elements of a tile that changes dtype and is not contiguous, since that is staged on the stack.
pub(crate) const MAX_CONVERTED: usize = Scratch::BYTES / 16;

/// Copies a tile, converting its elements.
///
/// # Safety
/// `from` is readable and `to` is writable, and they do not overlap. If the dtypes differ and one is not contiguous,
/// the tile has at most [`MAX_CONVERTED`] elements.
#[inline]
pub(crate) unsafe fn transfer(from: Tile, to: Tile, extent: [usize; 2]) {
    // SAFETY: the caller's promise.
    unsafe { copy_tile(from, to, extent, false) }
}

/// [`transfer`] with non-temporal stores where they are possible.
///
/// # Safety
/// As for [`transfer`] and [`cache::stream`].
#[inline]
pub(crate) unsafe fn stream(from: Tile, to: Tile, extent @ [rows, columns]: [usize; 2]) {
    // SAFETY: the caller's promise.
    unsafe {
        if from.dtype == to.dtype && from.is_contiguous(extent) && to.is_contiguous(extent) {
            cache::stream(from.start, to.start, rows * columns * to.dtype.itemsize());
        } else {
            copy_tile(from, to, extent, true);
        }
    }
}

#[inline]
unsafe fn copy_tile(from: Tile, to: Tile, extent: [usize; 2], streams: bool) {
    // SAFETY: as for `transfer` or `stream`.
    unsafe {
        match (from.dtype == to.dtype, to.dtype.itemsize()) {
            (false, _) => convert_tile(from, to, extent),
            (true, 1) => copy_words::<u8, 16>(from, to, extent, streams),
            (true, 2) => copy_words::<u16, 8>(from, to, extent, streams),
            (true, 4) => copy_words::<u32, 4>(from, to, extent, streams),
            (true, _) => copy_words::<u64, 2>(from, to, extent, streams),
        }
    }
}
