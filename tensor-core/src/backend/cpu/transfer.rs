//! Moves elements between layouts and dtypes, a tile at a time.

use super::{
    Scratch, Shared,
    simd::vectorized,
    threads,
    tiles::{SHORT_ROW, Tiles},
};
use crate::{
    backend::Input,
    dtype::{DType, Element, Scalar, with_element},
    layout::{Layout, Strides},
    storage::Array,
};
use half::{f16, slice::HalfFloatSliceExt};
use std::{mem::MaybeUninit, slice};

/// Where the rows and columns of a tile lie in memory.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    pub(super) start: *mut u8,
    pub(super) dtype: DType,
    /// From row to row and from column to column, in elements.
    pub(super) strides: [isize; 2],
}

// SAFETY: it is only an address. Each use of it says why that use is sound.
unsafe impl Sync for Tile {}

impl Tile {
    /// Rows of `columns` elements with no gaps.
    #[inline]
    pub(super) fn packed(start: *mut u8, dtype: DType, columns: usize) -> Self {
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
}

/// Room for one element of any dtype, so that a scalar can be read as a broadcast array is.
#[derive(Default)]
pub(super) struct Cell(u64);

impl Cell {
    /// Where `input` starts and its dtype, after storing it here as `dtype` if it is a scalar.
    #[inline]
    pub(super) fn locate(&mut self, input: Input<'_>, dtype: DType) -> (*mut u8, DType) {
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

/// The strides that read `input` as if it were broadcast to `sizes`.
fn strides_of(input: Input<'_>, sizes: &[usize]) -> Strides {
    match input {
        Input::Array(array) => array.layout().strides_for(sizes),
        Input::Scalar(_) => sizes.iter().map(|_| 0).collect(),
    }
}

/// See [`Backend::copy`](crate::backend::Backend::copy).
pub(super) unsafe fn copy(source: Input<'_>, out: &Array, window: &Layout) {
    if window.numel() == 0 {
        return;
    }
    let mut cell = Cell::default();
    let (start, dtype) = cell.locate(source, out.dtype());
    let mut tiles = Tiles::new(window.sizes(), &[*window.strides(), strides_of(source, window.sizes())]);
    let to = Tile { start: out.start_of(window), dtype: out.dtype(), strides: tiles.strides(0) };
    let from = Tile { start, dtype, strides: tiles.strides(1) };
    if from.dtype != to.dtype {
        tiles.limit_to(MOST_CONVERTED);
    }
    let (count, cost) = tiles.workload();
    let (from, to) = (&from, &to);
    threads::split(count, cost, &|range| {
        // SAFETY: the plan keeps each tile inside its layout, and tiles of the window do not overlap.
        tiles.visit(range, |offsets, extent| unsafe {
            transfer(from.offset(offsets[1]), to.offset(offsets[0]), extent)
        });
    });
}

/// The most elements of a tile that changes dtype and has gaps.
pub(super) const MOST_CONVERTED: usize = Scratch::BYTES / 16;

/// Copies a tile, converting its elements.
///
/// # Safety
/// `from` is readable and `to` is writable, and they do not overlap. If the dtypes differ and one has gaps, the
/// tile has at most [`MOST_CONVERTED`] elements.
#[inline]
pub(super) unsafe fn transfer(from: Tile, to: Tile, extent: [usize; 2]) {
    // SAFETY: the caller's promise. Elements of one dtype are moved as plain words of their size.
    unsafe {
        match (from.dtype == to.dtype, to.dtype.itemsize()) {
            (false, _) => convert_tile(from, to, extent),
            (true, 1) => relocate::<u8>(from, to, extent),
            (true, 2) => relocate::<u16>(from, to, extent),
            (true, 4) => relocate::<u32>(from, to, extent),
            (true, _) => relocate::<u64>(from, to, extent),
        }
    }
}

#[inline(never)]
unsafe fn convert_tile(from: Tile, to: Tile, extent @ [rows, columns]: [usize; 2]) {
    let is_packed =
        |tile: Tile| (columns == 1 || tile.strides[1] == 1) && (rows == 1 || tile.strides[0] == columns as isize);
    // SAFETY: as for `transfer`. Each half of the scratch holds `MOST_CONVERTED` elements of the widest dtype.
    unsafe {
        if is_packed(from) && is_packed(to) {
            return convert(from, to, rows * columns);
        }
        if from.strides[1] == 1 && to.strides[1] == 1 && columns >= SHORT_ROW {
            return (0..rows).for_each(|row| convert(from.row(row), to.row(row), columns));
        }
        assert!(rows * columns <= MOST_CONVERTED);
        let mut scratch = Scratch::new();
        let gathered = Tile::packed(scratch.start(), from.dtype, columns);
        let converted = Tile::packed(gathered.start.add(Scratch::BYTES / 2), to.dtype, columns);
        transfer(from, gathered, extent);
        convert(gathered, converted, rows * columns);
        transfer(converted, to, extent);
    }
}

/// Converts a contiguous run.
unsafe fn convert(from: Tile, to: Tile, length: usize) {
    fn each<S: Element, D: Element>(from: &[S], to: &mut [MaybeUninit<D>]) {
        vectorized!(for (slot, &value) in to.iter_mut().zip(from) {
            slot.write(Into::<Scalar>::into(value).to());
        });
    }
    /// `half` converts whole slices with the processor's own instructions, but wants them initialised.
    unsafe fn zeroed<'a, T>(tile: Tile, length: usize) -> &'a mut [T] {
        // SAFETY: the run is writable, and zero bits are a valid float.
        unsafe {
            tile.start.cast::<T>().write_bytes(0, length);
            slice::from_raw_parts_mut(tile.start.cast(), length)
        }
    }
    // SAFETY: as for `transfer`, and each pointer is cast to the type of its dtype.
    unsafe {
        match (from.dtype, to.dtype) {
            (DType::F16, DType::F32) => {
                Shared::<f16>(from.start.cast()).read(0, length).convert_to_f32_slice(zeroed(to, length));
            }
            (DType::F32, DType::F16) => {
                zeroed::<f16>(to, length).convert_from_f32_slice(Shared(from.start.cast()).read(0, length));
            }
            _ => with_element!(from.dtype, S => with_element!(to.dtype, D => {
                each::<S, D>(Shared(from.start.cast()).read(0, length), Shared(to.start.cast()).write(0, length));
            })),
        }
    }
}

/// Copies a tile of words.
unsafe fn relocate<W: Copy + Default>(from: Tile, to: Tile, [rows, columns]: [usize; 2]) {
    let (source, [from_row, from_column]) = (from.start.cast::<W>(), from.strides);
    let (target, [to_row, to_column]) = (to.start.cast::<W>(), to.strides);
    let source = move |row: usize, column: usize| {
        source.wrapping_offset(row as isize * from_row + column as isize * from_column)
    };
    let target =
        move |row: usize, column: usize| target.wrapping_offset(row as isize * to_row + column as isize * to_column);
    let one_by_one = |rows: std::ops::Range<usize>, columns: std::ops::Range<usize>| {
        // SAFETY: as for `transfer`.
        let step = |row, column| unsafe { target(row, column).write(source(row, column).read()) };
        // The longer side goes innermost.
        if columns.len() >= rows.len().min(8) {
            rows.for_each(|row| columns.clone().for_each(|column| step(row, column)));
        } else {
            columns.for_each(|column| rows.clone().for_each(|row| step(row, column)));
        }
    };
    // SAFETY: as for `transfer`; every position below is inside the tile.
    unsafe {
        match (from.strides, to_column) {
            _ if columns < 8 => one_by_one(0..rows, 0..columns),
            ([_, 1], 1) => (0..rows).for_each(|row| target(row, 0).copy_from_nonoverlapping(source(row, 0), columns)),
            ([_, 0], 1) => vectorized!(for row in 0..rows {
                Shared(target(row, 0)).write(0, columns).fill(MaybeUninit::new(source(row, 0).read()));
            }),
            ([1, _], 1) => {
                // In squares, so that each cache line is touched once. With a power of two for a stride, a
                // column's lines would otherwise evict each other.
                const SIDE: usize = 16;
                let (whole_rows, whole_columns) = (rows - rows % SIDE, columns - columns % SIDE);
                vectorized!(for column in (0..whole_columns).step_by(SIDE) {
                    for row in (0..whole_rows).step_by(SIDE) {
                        let mut square = [[W::default(); SIDE]; SIDE];
                        for (step, line) in square.iter_mut().enumerate() {
                            *line = source(row, column + step).cast::<[W; SIDE]>().read();
                        }
                        for step in 0..SIDE {
                            let line = target(row + step, column);
                            square
                                .iter()
                                .enumerate()
                                .for_each(|(position, words)| line.add(position).write(words[step]));
                        }
                    }
                });
                one_by_one(0..whole_rows, whole_columns..columns);
                one_by_one(whole_rows..rows, 0..columns);
            }
            _ => one_by_one(0..rows, 0..columns),
        }
    }
}
